"""Studies as people bring them, through Python and through the command."""

import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from napari_demix import InputError, group_ica, load_study
from napari_demix.cli import main
from napari_demix.io.nifti import to_nifti

AFFINE = np.array([[-3, 0, 0, 40], [0, 3, 0, -30], [0, 0, 3, 6], [0, 0, 0, 1.0]])
INSIDE = np.zeros((24, 24, 2), bool)
INSIDE[2:, 1:-2] = True


@pytest.fixture(scope="module")
def arrays(planted):
    return [scan.data for scan in replace(planted, n_subjects=8, n_frames=40).scans()]


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(
        {
            "path": [f"sub-{k + 1:03d}.nii" for k in range(8)],
            "subject": [f"{k + 1:03d}" for k in range(8)],
            "group": ["control", "patient"] * 4,
            "age": [61.5, 70, 55, 64.25, 80, 58, 73, 66],
        }
    )


@pytest.fixture(scope="module")
def clean(arrays, table):
    return group_ica(arrays, table.drop(columns="path"), n_components=3, mask=INSIDE)


@pytest.fixture(params=["python", "command"])
def lab(request, tmp_path, arrays, table, capsys):
    """The study as files, for a test to spoil and then run."""

    class Lab:
        folder = tmp_path / "mes données"
        sheet = folder / "study.csv"
        mask = tmp_path / "mask.nii"

        def put(self, k, data, affine=AFFINE):
            path = self.mask if k == "mask" else self.folder / table["path"][k]
            to_nifti(data, affine).to_filename(path)
            return path

        def run(self, source=None, **options):
            options = {"components": 3, "mask": self.mask} | options
            options = {key: value for key, value in options.items() if value is not None}
            if request.param == "python":
                count = options.pop("components")
                return group_ica(source or self.sheet, n_components=count, warn=False, **options)
            shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
            flags = [f"--{key}={value}" for key, value in (options | {"out": out}).items()]
            if main(["ica", str(source or self.sheet), *flags]):
                raise InputError(capsys.readouterr().err)
            return load_study(out / "study.demix-study")

    lab = Lab()
    lab.folder.mkdir()
    for k, data in [*enumerate(arrays), ("mask", INSIDE.astype(np.uint8))]:
        lab.put(k, data)
    table.to_csv(lab.sheet, index=False)
    return lab


def assert_same(study, clean, term="group"):
    np.testing.assert_array_equal(study.mask, clean.mask)
    np.testing.assert_allclose(study.population, clean.population, atol=2e-3)
    np.testing.assert_allclose(study.test(term).z, clean.test("group").z, atol=0.03)


@pytest.mark.parametrize("z_scored", [False, True])
def test_demeaned_scans_get_a_mask_from_where_they_vary(lab, arrays, clean, z_scored):
    for k, data in enumerate(arrays):
        data = data - data.mean(axis=3, keepdims=True)
        lab.put(k, data / (data.std(axis=3, keepdims=True) if z_scored else 1) * INSIDE[..., None])
    study = lab.run(mask=None)
    np.testing.assert_array_equal(study.mask, INSIDE)
    r = np.corrcoef(study.population[:, INSIDE], clean.population[:, INSIDE])[:3, 3:]
    assert r.max(axis=0).min() > 0.97


def test_nan_and_constant_voxels_are_as_a_clean_mask(lab, arrays, clean):
    lab.put(0, np.where(INSIDE[..., None], arrays[0], 5000).astype(np.int16))
    assert_same(lab.run(mask=None), clean)
    for k, data in enumerate(arrays):
        lab.put(k, np.where(INSIDE[..., None], data, np.nan))
    lab.put("mask", np.where(INSIDE, 1, np.nan))
    assert_same(lab.run(), clean)
    assert_same(lab.run(mask=None), clean)


def test_scaled_integers_pairs_and_a_mask_with_a_fourth_axis(lab, arrays, table, clean):
    scaled = nib.Nifti1Image(arrays[1] - np.int16(5000), AFFINE)
    scaled.header.set_slope_inter(0.5, 2500)
    scaled.to_filename(lab.folder / table["path"][1])
    nib.Nifti1Pair(arrays[0], AFFINE).to_filename(lab.folder / "sub-001.img")
    (lab.folder / "sub-001.nii").unlink()
    lab.sheet.write_text(lab.sheet.read_text().replace("001.nii", "001.img"))
    lab.put("mask", INSIDE[..., None].astype(np.uint8))
    assert_same(lab.run(), clean)
    assert_same(lab.run(lab.folder, covariates=lab.sheet), clean)


@pytest.mark.parametrize("kind", [nib.AnalyzeImage, nib.Nifti1Pair])
def test_scans_that_state_no_orientation_say_so(lab, arrays, table, kind):
    for data, name in zip(arrays, table["path"], strict=True):
        (lab.folder / name).unlink()
        kind(data, None).to_filename((lab.folder / name).with_suffix(".img"))
    (note,) = lab.run(lab.folder, mask=None).notes
    assert note.endswith("sub-001.hdr states no orientation, so left and right are assumed.")


def test_a_fractional_mask_on_another_grid_and_a_turned_scan(lab, arrays, clean):
    fine = np.kron(np.where(INSIDE, 0.8, 0.3), np.ones((3, 3, 3)))
    lab.put("mask", fine, AFFINE @ nib.affines.from_matvec(np.eye(3) / 3, [-1 / 3] * 3))
    turned = nib.Nifti1Image(arrays[2], AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]])
    lab.put(2, np.asarray(turned.dataobj), turned.affine)
    assert_same(study := lab.run(), clean)
    assert "thresholded at 0.5" in study.notes[0]


def test_other_lengths_several_runs_and_a_missing_visit(lab, arrays, table):
    lab.put(0, arrays[0][..., :31])
    design = {"subject": list("aaabbccd"), "visit": [1, 1, 2, 1, 2, 1, 2, 1]}
    table[["path"]].assign(**design).to_csv(lab.sheet, index=False)
    study = lab.run()
    assert [len(study.time_courses(k)) for k in (0, 1)] == [31, 40]
    assert study.design.subjects.tolist() == [0, 0, 0, 1, 1, 2, 2, 3]
    assert study.design.occasions.tolist() == [0, 0, 1, 2, 3, 4, 5, 6]
    assert np.isfinite(study.test("visit").z[:, INSIDE]).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: (data, AFFINE + 9 * np.eye(4, k=3)), "is not on the grid"),
        (lambda data: (data[..., 0],), "has shape .* must be 4D"),
        (lambda data: (data[..., :4],), "has too few frames .* at most 2"),
        (lambda data: (data.astype(np.complex64),), "holds complex"),
    ],
)
def test_a_bad_scan_is_named_even_if_it_is_the_first(lab, arrays, spoil, message):
    lab.put(0, *spoil(arrays[0]))
    with pytest.raises(InputError, match=f"sub-001.nii {message}"):
        lab.run()


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_a_scan_that_is_cut_anywhere_is_named(lab, arrays, rng, suffix):
    lab.sheet.write_text(lab.sheet.read_text().replace("sub-004.nii", f"cut{suffix}"))
    to_nifti(arrays[3], AFFINE).to_filename(path := lab.folder / f"cut{suffix}")
    whole = path.read_bytes()
    for length in [0, 100, len(whole) - 1, *rng.integers(len(whole), size=3)]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"cut{suffix}"):
            lab.run()


@pytest.mark.parametrize("shape", [(30000, 30000, 30000, 100), (2, 2, 2, 10**7)])
def test_an_absurd_header_is_refused_with_the_size(lab, shape):
    header = nib.Nifti2Header()
    header.set_data_shape(shape)
    header["vox_offset"] = 544
    with (lab.folder / "sub-002.nii").open("wb") as file:
        file.write(header.binaryblock)
        file.truncate(400_000_000 if shape[0] == 2 else 1000)
    with pytest.raises(InputError, match=r"sub-002.* needs [\d,.]+ GB"):
        lab.run()


def test_a_folder_or_a_glob_that_is_read_only_and_holds_the_mask(lab, clean):
    mask = shutil.copy(lab.mask, lab.folder)
    before = {path: path.read_bytes() for path in lab.folder.iterdir()}
    lab.folder.chmod(0o555)
    for source in (lab.folder, lab.folder / "sub-*.nii"):
        assert_same(lab.run(source, covariates=lab.sheet, mask=mask), clean)
    lab.folder.chmod(0o755)
    assert {path: path.read_bytes() for path in lab.folder.iterdir()} == before


def test_tables_as_spreadsheets_save_them(lab, table, clean):
    odd = table.rename(columns=str.title).assign(Remark=["n/a"] * 8)
    text = odd.to_csv(sep=";", decimal=",", index=False).replace("\n", "\n\n").replace(";c", "; c")
    for content in ("\ufeff" + text, odd.to_csv(sep="\t", index=False)):
        lab.sheet.write_text(content, encoding="utf-8")
        assert_same(lab.run(), clean)
    odd.to_excel(lab.folder / "study.xlsx", index=False)
    assert_same(lab.run(lab.folder / "study.xlsx"), clean)


@pytest.mark.parametrize(
    "key",
    [
        {"Subject ID": [f"{k:03d}" for k in range(1, 9)]},
        {"participant_id": [f"sub-{k}" for k in range(1, 9)]},
        {"name": [f"sub-{k:03d}" for k in range(1, 9)]},
        {"scan": [f"C:\\data\\sub-{k:03d}.nii.gz" for k in range(1, 9)]},
    ],
)
def test_rows_in_another_order_are_joined_by_name(lab, table, clean, key, rng):
    rows = table[["group", "age"]].assign(**key).iloc[rng.permutation(8)]
    rows.to_csv(lab.sheet, index=False)
    assert_same(lab.run(lab.folder, covariates=lab.sheet), clean)


def test_a_folder_is_not_joined_by_a_doubtful_order_or_to_other_subjects(lab, table):
    table.drop(columns="path").assign(subject=list("abcdefgh")).to_csv(lab.sheet, index=False)
    with pytest.raises(InputError, match=r"No row .*sub-001"):
        lab.run(lab.folder, covariates=lab.sheet)
    table[["group"]].to_csv(lab.sheet, index=False)
    for k, name in enumerate(table["path"]):
        (lab.folder / name).rename(lab.folder / f"scan{k + 5}.nii")
    with pytest.raises(InputError, match="10 could come before or after 2"):
        lab.run(lab.folder, covariates=lab.sheet)


def test_hints_table(lab, table):
    paths = table["path"].to_numpy()
    wide = pd.DataFrame({"visit1": paths[:4], "visit2": paths[4:], "group": [0, 1, 0, 1]})
    wide.to_csv(lab.sheet, index=False)
    study = lab.run(formula="group * visit")
    assert [name[-7:-4] for name in study.scans[:4]] == ["001", "005", "002", "006"]
    assert study.design.subjects.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_coded_groups_and_any_column_name(lab, table):
    coded = table.assign(group=[1, 2, 3, 1, 2, 3, 1, 2]).rename(columns={"age": "Age (years)"})
    coded.to_csv(lab.sheet, index=False)
    assert lab.run().design.formula == "C(group, 1) + N(`Age (years)`)"
    assert lab.run(formula="N(group) + Age (years)").design.formula == "N(group) + N(`Age (years)`)"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"age": [1, 2, None, 4, 5, 6, 7, 9]}, r"'age' is missing for .*sub-003\.nii"),
        ({"age": [1, 2, "3o", 4, 5, 6, 7, 9]}, r"'age' has '3o' for .*sub-003\.nii"),
        ({"age": [3, 4] * 4}, r"group\[T.patient\], age.* cannot be told apart"),
        ({"age": 60}, "'age' is the same for all scans"),
    ],
)
def test_bad_covariates_are_named(lab, table, columns, message):
    table.assign(**columns).to_csv(lab.sheet, index=False)
    with pytest.raises(InputError, match=message):
        lab.run(formula="group + age")
