"""The formula and the ticks that build it, kept in step."""

from contextlib import suppress
from itertools import combinations
from typing import TYPE_CHECKING

from qtpy.QtCore import QObject, Signal

from napari_demix.api.studies.viewing.terms import Terms
from napari_demix.errors import InputError
from napari_demix.group.design import default_formula, levels_of
from napari_demix.gui.group.roster import Roster
from napari_demix.gui.group.views.model import Covariate

if TYPE_CHECKING:
    from napari_demix.gui.group.views.model import ModelPage

_MOST_CROSSED = 8


class FormulaEditor(QObject):
    """The text that is shown is what runs. It follows the table until the user changes it."""

    changed = Signal()

    def __init__(self, page: "ModelPage", roster: Roster) -> None:
        super().__init__(page)
        self._page, self._roster = page, roster
        self._table, self._terms, self._is_automatic = roster.table(), Terms(), True
        page.formula.textEdited.connect(self._typed)
        page.covariates.ticked.connect(self._tick)
        page.covariates.retyped.connect(self._retype)
        page.covariates.referenced.connect(self._refer)
        page.interactions.changed.connect(self._cross)
        page.grouping.currentIndexChanged.connect(self.follow_table)
        self.follow_table()

    @property
    def text(self) -> str:
        return self._page.formula.text().strip() or "1"

    @property
    def names(self) -> list[str]:
        return self._terms.names

    def forget(self) -> None:
        self._is_automatic = True

    def write(self, text: str) -> None:
        self._page.formula.setText("" if text == "1" else text)
        self._page.formula.setCursorPosition(0)
        self._typed()

    def follow_table(self) -> None:
        self._table, grouping = self._roster.table(), self._page.grouping
        others = [(name, name) for name in self._table if name != "subject"]
        grouping.offer([("subject", None), *others], grouping.value)
        if self._is_automatic:
            self._page.formula.setText(
                default_formula(self._table.drop(columns=grouping.value or []))
            )
        self._read()

    def _typed(self) -> None:
        self._is_automatic = False
        self._read()

    def _read(self) -> None:
        with suppress(InputError):  # the check of the whole plan says what is wrong
            self._terms = Terms.read(self.text, list(self._table))
        self._show()

    def _tick(self, name: str, is_on: bool) -> None:
        self._terms.tick((name,), is_on)
        self.write(str(self._terms))

    def _retype(self, name: str, is_categorical: bool) -> None:
        self._terms.is_categorical[name] = is_categorical
        self._terms.references.pop(name, None)
        self._tick(name, True)

    def _refer(self, name: str, reference: str) -> None:
        self._terms.references[name] = reference
        self._tick(name, True)

    def _cross(self) -> None:
        ticked = self._page.interactions.ticked
        for product in self._crossings():
            if (product in ticked) != (product in self._terms.products):
                self._terms.tick(product, product in ticked)
        self.write(str(self._terms))

    def _crossings(self) -> list[tuple[str, ...]]:
        own = {frozenset(one): one for one in self._terms.products if len(one) > 1}
        pairs = combinations(self._terms.names[:_MOST_CROSSED], 2)
        return list(({frozenset(pair): pair for pair in pairs} | own).values())

    def _show(self) -> None:
        page, terms, used = self._page, self._terms, self._terms.names
        covariates = [
            Covariate(
                name,
                name in used,
                levels_of(self._table[name], terms.is_categorical.get(name)),
                terms.references.get(name),
            )
            for name in self._table
            if name != "subject" or name in used
        ]
        page.covariates.show_covariates(covariates)
        page.covariates.setVisible(bool(covariates))
        page.no_covariates.setVisible(not covariates)
        page.show_interactions(
            [(" × ".join(one), one) for one in self._crossings()], terms.products
        )
        self.changed.emit()
