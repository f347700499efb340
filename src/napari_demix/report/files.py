"""A study's maps and tables as files, at the threshold at which they are shown."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_demix.api.studies.export import export_study
from napari_demix.api.studies.results import TestResult
from napari_demix.api.studies.study import Study
from napari_demix.api.studies.viewing.clusters import Threshold, find_clusters
from napari_demix.api.studies.viewing.findings import Finding
from napari_demix.api.studies.viewing.tables import cluster_table
from napari_demix.io.output import Writers
from napari_demix.io.tables import write_table
from napari_demix.progress import Progress
from napari_demix.report.methods import methods


def export_findings(
    study: Study,
    findings: Sequence[Finding],
    threshold: Threshold,
    folder: Path,
    progress: Progress,
) -> list[Path]:
    """The files of ``export_study``, with ``clusters.csv`` and ``methods.txt``."""

    def significant(result: TestResult) -> np.ndarray:
        components = range(study.n_components)
        return np.stack([find_clusters(result, k, threshold, study.affine).z for k in components])

    def write_methods(path: Path) -> None:
        text = methods(study, [one.question for one in findings], threshold)
        path.write_text(f"{text}\n", encoding="utf-8")

    def write_clusters(path: Path) -> None:
        table = cluster_table(study, findings, threshold)
        write_table(path, list(table), table.itertuples(index=False))

    more: Writers = {"methods.txt": write_methods}
    more |= {"clusters.csv": write_clusters} if findings else {}
    maps, terms = [one.maps for one in findings], [one.question.asked for one in findings]
    return export_study(
        study, maps, folder, progress, terms=terms, significant=significant, more=more
    )
