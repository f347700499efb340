"""``demix ica``"""

import argparse
from pathlib import Path
from typing import Any

from napari_demix.cli.reporting import reporting
from napari_demix.errors import InputError


def add_commands(commands: Any) -> None:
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
    ica.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results")


def _ica(options: argparse.Namespace) -> None:
    from napari_demix import Preparation, group_ica
    from napari_demix.api.studies.export import STUDY_FILES, export_study
    from napari_demix.io.output import refuse_existing

    refuse_existing(options.out, STUDY_FILES)
    if options.table.is_dir():
        raise InputError(f"{options.table} is a folder; expected a table with a 'path' column.")
    names = ("smoothing", "high_pass", "low_pass", "frame_time", "confounds", "max_motion")
    correction = {"permutations": options.permutations, "cluster_p": options.cluster_p}
    with reporting() as progress:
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
