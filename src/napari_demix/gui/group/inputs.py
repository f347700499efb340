"""The scans, covariates and mask that the Group ICA dock is to use."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels

from napari_demix.errors import InputError
from napari_demix.group.design import default_formula
from napari_demix.gui.geometry import as_volume, axes_of
from napari_demix.gui.outputs import is_ours
from napari_demix.io.covariates import load_covariates

if TYPE_CHECKING:
    from napari_demix.gui.group.view import GroupView


class Inputs:
    """Scans and masks are layers, or paths as text."""

    def __init__(self, viewer: ViewerModel, view: "GroupView") -> None:
        self._viewer, self._view = viewer, view
        self._files: list[str] = []
        self._listed: list[str] = []
        self._mask_files: list[str] = []
        self._table: pd.DataFrame | None = None
        viewer.layers.events.inserted.connect(self._on_insert)
        viewer.layers.events.removed.connect(self._refresh)
        viewer.layers.events.renamed.connect(self._refresh)
        view.add_button.clicked.connect(self._add_files)
        view.mask_button.clicked.connect(self._choose_mask)
        view.table.changed.connect(self._read_table)
        view.scans.changed.connect(self._describe)
        self._offer(self._layers(4), None)

    @property
    def layers(self) -> list[Any]:
        return [scan for scan in self._view.scans.ticked if not isinstance(scan, str)]

    def arguments(self) -> dict[str, Any]:
        """For ``group_ica``."""
        view = self._view
        scans, table = [_volume(scan) for scan in view.scans.ticked], self._table_path()
        if not scans and (table is None or self._listed):
            raise InputError(
                "Add the scans, or choose a covariate table with a 'path' column. "
                "To try it out, use File > Open Sample > napari-demix > fMRI study."
            )
        own = self._layers_table()
        if table is None and own is not None:
            # These rows belong to these layers whatever the layers are called.
            own["path"] = [str(getattr(scan, "name", scan)) for scan in scans]
        return {
            "scans": scans or None,
            "covariates": own if table is None else table,
            "formula": view.formula.text().strip() or None,
            "n_components": view.count.value() or None,
            "mask": None if view.mask_choice.value is None else _volume(view.mask_choice.value),
        }

    def _table_path(self) -> Path | None:
        text = self._view.table.line_edit.value.strip().strip('"')
        return Path(text).expanduser() if text else None

    def _layers_table(self) -> pd.DataFrame | None:
        rows = [layer.metadata.get("covariates") for layer in self.layers]
        is_complete = len(rows) == len(self._view.scans.ticked) and rows and all(rows)
        return pd.DataFrame(rows) if is_complete else None

    def _layers(self, ndim: int) -> list[Any]:
        kinds = (ImageLayer,) if ndim == 4 else (ImageLayer, Labels)
        layers = [one for one in self._viewer.layers if isinstance(one, kinds) and not is_ours(one)]
        layers = [one for one in layers if one.ndim == ndim and "C" not in axes_of(one)]
        return sorted(layers, key=lambda layer: layer.name)

    def _on_insert(self, event: Any) -> None:
        self._offer([*self._view.scans.ticked, event.value], self._view.mask_choice.value)

    def _refresh(self) -> None:
        self._offer(self._view.scans.ticked, self._view.mask_choice.value)

    def _add_files(self) -> None:
        if paths := self._view.ask_for_scans():
            self._files = sorted({*self._files, *paths})
            self._offer([*self._view.scans.ticked, *paths], self._view.mask_choice.value)

    def _choose_mask(self) -> None:
        if path := self._view.ask_for_mask():
            self._mask_files = [path]
            self._offer(self._view.scans.ticked, path)

    def _read_table(self) -> None:
        path, self._table, self._listed = self._table_path(), None, []
        self._view.panel.say("")
        self._refresh()
        if path is not None and path.is_file():
            self._view.lookups.start(lambda _: load_covariates(path), self._use_table)
        else:
            self._view.lookups.cancel()

    def _use_table(self, table: pd.DataFrame) -> None:
        """A table that names its scans says which are in the study, if they can be found."""
        self._table, ticked = table, self._view.scans.ticked
        paths = list(table["path"]) if "path" in table else []
        if paths and (not ticked or all(Path(path).exists() for path in paths)):
            self._listed = ticked = paths
        self._offer(ticked, self._view.mask_choice.value)

    def _offer(self, ticked: list[Any], mask: Any) -> None:
        paths = self._listed + [path for path in self._files if path not in self._listed]
        scans = [(Path(path).name, path) for path in paths]
        self._view.scans.offer(scans + [(one.name, one) for one in self._layers(4)], ticked)
        masks = [("automatic", None), *((Path(path).name, path) for path in self._mask_files)]
        self._view.mask_choice.offer(masks + [(one.name, one) for one in self._layers(3)], mask)
        self._describe()

    def _describe(self) -> None:
        count, own = len(self._view.scans.ticked), self._layers_table()
        self._view.scans_label.setText(f"Scans ({count})" if count else "Scans")
        table = own if self._table is None else self._table
        formula = "" if table is None else default_formula(table)
        self._view.show_hints("none" if own is None else "from the layers", formula or "none")


def _volume(item: Any) -> Any:
    """A NIfTI file from another reader is read again: only the file knows left from right."""
    if isinstance(item, str):
        return item
    path = item.source.path or ""
    is_foreign = path.lower().endswith((".nii", ".nii.gz")) and "affine" not in item.metadata
    return path if is_foreign and isinstance(item, ImageLayer) else as_volume(item)
