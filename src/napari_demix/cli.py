"""The ``demix`` command."""

import argparse
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from napari_demix.errors import InputError, describe
from napari_demix.progress import Progress

_EXAMPLES = """examples:
  demix --demo
  demix unmix cells.ome.tif --sources 2 --out results
  demix ica study.csv --formula "group + age" --components 20 --out results"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"demix: error: {message} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="demix",
        description="Separate mixed images into their sources. With no command, open napari.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--demo", action="store_true", help="open napari with a sample unmixed")
    parser.set_defaults(run=_open_napari)
    commands = parser.add_subparsers(title="commands")

    unmix = commands.add_parser("unmix", help="unmix a multichannel image or a dynamic series")
    unmix.set_defaults(run=_unmix)
    add = unmix.add_argument
    add("file", type=Path, metavar="FILE", help="a TIFF or NIfTI image")
    add("--sources", type=int, metavar="N", help="how many (default: as the data show)")
    add("--channel-axis", metavar="AXIS", help="a letter or an index (default: C, or else T)")
    add("--scene", help="the name or index of a scene")
    add("--mask", type=Path, metavar="FILE", help="fit only where this image is positive")
    add("--known", type=Path, metavar="PATH", help="a table of spectra, or a folder of controls")
    add("--autofluorescence", type=Path, metavar="FILE", help="an unstained control")
    add("--offset", type=float, metavar="COUNTS", help="the camera's offset (default: fitted)")
    add("--linear", action="store_true", help="allow negative values: the plain linear inverse")
    add("--method", default="robust", help="robust (default), direct, indirect, fastica, nica, nmf")
    add = unmix.add_argument_group("dynamic series").add_argument
    add("--baseline", type=int, metavar="N", help="pre-contrast frames (default: found)")
    add("--frame-time", type=float, dest="times", metavar="S", help="seconds between frames")
    add("--t1", type=_number_or_path, metavar="MS", help="the tissue's T1, or a map of it")
    add("--tr", type=float, metavar="MS", help="the repetition time")
    add("--flip-angle", type=float, metavar="DEGREES")
    add("--arterial-input", type=Path, metavar="FILE", help="a table of s and mM, or a blood mask")

    ica = commands.add_parser("ica", help="run hierarchical ICA on a group of fMRI scans")
    ica.set_defaults(run=_ica)
    add = ica.add_argument
    add("table", type=Path, metavar="TABLE", help="a row per scan: its path and its covariates")
    add("--formula", help='such as "group * visit + age" (default: the sum of all covariates)')
    add("--components", type=int, metavar="Q", help="how many (default: as the data show)")
    add("--mask", type=Path, metavar="FILE", help="a brain mask (default: automatic)")
    add("--grouping", metavar="COLUMN", help="what has the random effect (default: subject)")
    add("--method", default="hierarchical", help="or, to compare: published, tc-gica, single")
    add = ica.add_argument_group("preparation").add_argument
    add("--smoothing", type=float, metavar="MM", help="full width at half maximum")
    add("--high-pass", type=float, metavar="HZ")
    add("--low-pass", type=float, metavar="HZ")
    add("--frame-time", type=float, metavar="S", help="in place of the headers'")
    add("--confounds", choices=["fmriprep"], help="regress out the tables beside the scans")
    add("--max-motion", type=float, metavar="MM", help="censor frames that move more")
    add = ica.add_argument_group("tests, beside that of each term").add_argument
    add("--contrast", action="append", default=[], help='such as "group[a] - group[b]"')
    add("--permutations", type=int, metavar="N", help="also write FWE-corrected p-values")
    add("--cluster-p", type=float, metavar="P", help="correct clusters formed at this p")

    for command in (unmix, ica):
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results")
    return parser


def _number_or_path(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except KeyboardInterrupt:
        print("demix: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        print(f"demix: error: {describe(error)}", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _reporting() -> Iterator[Progress]:
    """A progress bar if there is a terminal, and a line for each warning if the job succeeds."""
    import logging

    from tqdm import tqdm

    # What these libraries log about a damaged file, the error says in one line.
    for library in ("tifffile", "nibabel"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    layout = "{desc} {percentage:3.0f}% |{bar}|"
    with (
        warnings.catch_warnings(record=True, action="default", category=UserWarning) as caught,
        tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar,
    ):

        def progress(stage: str, fraction: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(fraction - bar.n)

        yield progress
    for warning in caught or ():
        print(f"demix: note: {warning.message}", file=sys.stderr)


def _open_napari(options: argparse.Namespace) -> None:
    from napari_demix.gui.launch import launch

    launch(demo=options.demo)


def _unmix(options: argparse.Namespace) -> None:
    from napari_demix import Dynamic, read_image, unmix
    from napari_demix.api.export import export_fit, fit_files
    from napari_demix.io.output import refuse_existing

    names = ("baseline", "times", "t1", "tr", "flip_angle", "arterial_input")
    series = {name: value for name in names if (value := getattr(options, name)) is not None}
    with _reporting() as progress:
        image = read_image(options.file, options.scene)
        refuse_existing(options.out, fit_files(image))
        fit = unmix(
            image,
            options.sources,
            channel_axis=options.channel_axis,
            mask=options.mask,
            method=options.method,
            known=options.known,
            autofluorescence=options.autofluorescence,
            offset=options.offset,
            dynamic=Dynamic(**series) if series else None,
            nonnegative=not options.linear,
            progress=progress,
        )
        paths = export_fit(fit, options.out, progress)
    print(f"Sources: {', '.join(fit.names)}")
    if fit.dynamic:
        print(f"Baseline frames: {fit.dynamic.baseline}")
    else:
        print(f"Offset: {', '.join(f'{value:.4g}' for value in fit.offset)}")
    print(*(f"Wrote {path}" for path in paths), sep="\n")


def _ica(options: argparse.Namespace) -> None:
    from napari_demix import Preparation, group_ica
    from napari_demix.api.export import STUDY_FILES, export_study
    from napari_demix.io.output import refuse_existing

    refuse_existing(options.out, STUDY_FILES)
    if options.table.is_dir():
        raise InputError(f"{options.table} is a folder; expected a table with a 'path' column.")
    names = ("smoothing", "high_pass", "low_pass", "frame_time", "confounds", "max_motion")
    correction = {"permutations": options.permutations, "cluster_p": options.cluster_p}
    with _reporting() as progress:
        study = group_ica(
            None,
            options.table,
            options.formula,
            n_components=options.components,
            mask=options.mask,
            method=options.method,
            grouping=options.grouping,
            preparation=Preparation(**{name: getattr(options, name) for name in names}),
            progress=progress,
        )
        terms = [*study.terms, *options.contrast]
        results = [study.test(term, **correction, progress=progress) for term in terms]
        paths = export_study(study, results, options.out)
    print(f"{study.n_components} components of {len(study.scans)} scans, in {study.units}")
    for result in results:
        count = (result.p_fdr < 0.05).sum()
        print(f"{result.name} ({result.meaning}): {count} voxels at FDR 0.05 over all components")
    print(f"Wrote {len(paths)} files to {options.out}")
