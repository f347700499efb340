"""Results as tables, for files and for the report."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from napari_demix.api.studies.study import Study
from napari_demix.api.studies.viewing.clusters import Clusters, Threshold, find_clusters
from napari_demix.api.studies.viewing.findings import Finding


def scan_names(paths: Sequence[str]) -> list[str]:
    """The shortest ends of the paths that tell them apart, without what BIDS names all end in.

    >>> scan_names(["/data/a/rest.nii.gz", "/data/b/rest.nii.gz"]), scan_names(["/data/a.nii"])
    (['a/rest', 'b/rest'], ['a'])
    >>> scan_names(["sub-1_task-rest_bold.nii", "sub-2_task-rest_bold.nii"])
    ['sub-1', 'sub-2']
    """
    parts = [PurePosixPath(path.replace("\\", "/")).parts for path in paths]
    depths = range(1, max(map(len, parts), default=0) + 1)
    depth = next((n for n in depths if len({one[-n:] for one in parts}) == len(set(parts))), 1)
    names = ["/".join(one[-depth:]).removesuffix(".gz").removesuffix(".nii") for one in parts]
    is_bids = all(name.endswith("_bold") for name in names)
    while is_bids and len({name.rpartition("_")[1:] for name in names}) == 1 and "_" in names[0]:
        names = [name.rpartition("_")[0] for name in names]
    return names


def cluster_cells(clusters: Clusters, threshold: Threshold, most: int) -> list[list[str]]:
    """A header, and the largest clusters as people read them."""
    rows = zip(
        clusters.sizes[:most], clusters.peak_z, clusters.peak_p, clusters.places, strict=False
    )
    return [
        ["voxels", "peak z", threshold.p_name, "x", "y", "z"],
        *(
            [f"{n}", f"{z:.2f}", f"{p:.2g}", *(f"{round(mm, 1) + 0:g}" for mm in at)]
            for n, z, p, at in rows
        ),
    ]


def _cluster_rows(clusters: Clusters, threshold: Threshold) -> pd.DataFrame:
    columns = {"voxels": clusters.sizes, "mm3": clusters.volumes.round(3)}
    columns |= {"peak z": clusters.peak_z, threshold.p_name: clusters.peak_p}
    return pd.DataFrame(columns | dict(zip("xyz", clusters.places.round(3).T, strict=True)))


def cluster_table(study: Study, findings: Sequence[Finding], threshold: Threshold) -> pd.DataFrame:
    """Every cluster of every test and component."""
    parts = []
    for finding in findings:
        for component, name in enumerate(study.names):
            found = find_clusters(finding.maps, component, threshold, study.affine)
            about = {"test": finding.maps.name, "threshold": str(threshold)}
            about |= {"component": str(component + 1), "name": name}
            parts.append(
                pd.DataFrame(about, range(len(found))).join(_cluster_rows(found, threshold))
            )
    return pd.concat(parts, ignore_index=True)
