"""The design matrix of a study, and the contrast that tests each of its terms."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from napari_demix.errors import InputError
from napari_demix.group.formula import parse

# Whole numbers under these headers are codes, not quantities.
_CODED = {"group", "visit", "session", "site", "subject"}


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction."""

    name: str
    variables: tuple[str, ...]
    contrast: np.ndarray
    """(degrees of freedom, design columns)"""
    meaning: str
    """What a positive effect says, such as ``patient − control``."""


@dataclass(frozen=True)
class Design:
    """Level 2's fixed effects, and who was scanned when."""

    matrix: np.ndarray
    """(scans, columns), with numeric covariates centred."""
    columns: tuple[str, ...]
    terms: tuple[Term, ...]
    subjects: np.ndarray
    """For each scan, the number of its subject."""
    occasions: np.ndarray
    """For each scan, a number that it shares with the other runs of its subject and visit."""

    def term(self, name: str) -> Term:
        """Find a term by its name, with its variables in any order."""
        variables = sorted({variable for term in self.terms for variable in term.variables})
        known = ", ".join(term.name for term in self.terms) or "none, for lack of covariates"
        problem = InputError(f"The model has no term {name!r}. Its terms are: {known}.")
        try:
            asked = parse(name, variables)
        except InputError:
            raise problem from None
        for term in self.terms:
            if set(term.variables) == set(asked.columns) and not set("+*") & set(asked.text):
                return term
        raise problem


def default_formula(table: pd.DataFrame) -> str:
    """The sum of the columns that vary and are neither paths nor identifiers."""

    def is_covariate(name: str) -> bool:
        distinct = table[name].nunique()
        is_label = distinct == len(table) and not pd.api.types.is_numeric_dtype(table[name])
        return name.lower() not in ("path", "subject", "run") and distinct > 1 and not is_label

    return " + ".join(filter(is_covariate, table.columns))


def build_design(table: pd.DataFrame, formula: str | None, names: Sequence[str]) -> Design:
    """Build the design from one row per scan; ``names`` are the scans' names, for messages."""
    text = default_formula(table) if formula is None else formula
    parsed = parse(text, [name for name in table.columns if name != "path"])
    data = pd.DataFrame(index=range(len(table)))
    for index, name in enumerate(parsed.columns):
        categorical, reference = parsed.is_categorical.get(name), parsed.references.get(name)
        data[f"x{index}"] = _variable(table[name], categorical, reference, names)
    matrix, columns, terms = _expand(
        parsed.text, data, dict(zip(data, parsed.columns, strict=True))
    )

    scan_numbers = np.arange(len(table))
    # The runs of a single subject are the units of a study about that subject.
    if "subject" not in table or table["subject"].nunique() == 1:
        subjects = occasions = scan_numbers
    else:
        subjects = pd.factorize(table["subject"].map(_label), sort=True)[0]
        visits = pd.factorize(table["visit"], sort=True)[0] if "visit" in table else subjects
        keys = np.column_stack([subjects, visits, matrix])
        occasions = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    design = Design(matrix, columns, terms, subjects, occasions)
    _require_estimable(design)
    return design


def _label(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else normalize("NFKC", str(value)).strip()


def _variable(
    column: pd.Series, categorical: bool | None, reference: str | None, names: Sequence[str]
) -> Any:
    """A centred numeric column, or a categorical one whose first level is the reference."""
    name = column.name
    if column.isna().any():
        lacking = [scan for scan, gap in zip(names, column.isna(), strict=True) if gap]
        raise InputError(f"Covariate {name!r} is missing for {', '.join(lacking)}.")
    if column.nunique() == 1:
        raise InputError(f"Covariate {name!r} is the same for all scans; remove it from the model.")
    numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    is_number = np.isfinite(numbers.to_numpy())
    if categorical is None:
        coded = str(name).lower() in _CODED and (numbers % 1 == 0).all()
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        categorical = declared or coded or column.nunique() == 2 or is_number.mean() <= 0.5
    if not categorical:
        if not is_number.all():
            row = int(is_number.argmin())
            raise InputError(
                f"Covariate {name!r} has {column.iloc[row]!r} for {names[row]}, which is no "
                f"number. Correct it, or write C({name}) to use the values as categories."
            )
        return (numbers - numbers.mean()).to_numpy()
    labels = [_label(value) for value in column]
    levels = sorted(set(labels), key=float if set(map(type, column)) <= {int, float} else str)
    for first, second in itertools.combinations(levels, 2):
        if first.lower().rstrip(".") == second.lower().rstrip("."):
            raise InputError(f"Covariate {name!r} has both {first!r} and {second!r}. Use one.")
    if reference is not None:
        reference = _label(reference)
        if reference not in levels:
            raise InputError(f"{name!r} has no level {reference!r}; it has {', '.join(levels)}.")
        levels.insert(0, levels.pop(levels.index(reference)))
    return pd.Categorical(labels, levels)


def _expand(
    text: str, data: pd.DataFrame, names: dict[str, str]
) -> tuple[np.ndarray, tuple[str, ...], tuple[Term, ...]]:
    """The matrix, column names and terms of a formula in aliases."""
    if not names:
        return np.ones((len(data), 1)), ("Intercept",), ()
    from formulaic import model_matrix

    matrix = model_matrix(text, data, context={}, na_action="raise")
    spec = matrix.model_spec
    alias = re.compile(r"(?:^|(?<=:))x\d+(?=\[|:|$)")
    columns = tuple(alias.sub(lambda m: names.get(m[0], m[0]), c) for c in spec.column_names)
    products = ([factor.expr for factor in term.factors] for term in spec.terms)
    terms = tuple(_term(aliases, data, names, spec) for aliases in products if aliases != ["1"])
    return np.asarray(matrix, float), columns, terms


def _term(aliases: list[str], data: pd.DataFrame, names: dict[str, str], spec: Any) -> Term:
    """Take differences over the term's variables and averages over all others.

    This is done on the design's rows for every combination of levels, so it holds for any coding.
    """
    values, weights, meanings = [], [], {}
    for alias, column in data.items():
        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        levels = list(column.cat.categories) if is_factor else [0.0, 1.0][: 1 + (alias in aliases)]
        values.append(levels)
        if alias not in aliases:
            weights.append(np.full((1, len(levels)), 1 / len(levels)))
            continue
        weights.append(np.eye(len(levels))[1:] - np.eye(len(levels))[0])
        if not is_factor:
            meanings[alias] = f"per unit of {names[alias]}"
        elif len(levels) == 2:
            meanings[alias] = f"{levels[1]} − {levels[0]}"
        else:
            meanings[alias] = f"any difference by {names[alias]}"
    grid = pd.DataFrame(itertools.product(*values), columns=data.columns).astype(data.dtypes)
    contrast = reduce(np.kron, weights) @ np.asarray(spec.get_model_matrix(grid), float)
    variables = tuple(names[alias] for alias in aliases)
    parts = [meanings[alias] for alias in aliases]
    meaning = parts[0] if len(parts) == 1 else " × ".join(f"({part})" for part in parts)
    return Term(":".join(variables), variables, contrast, meaning)


def _require_estimable(design: Design) -> None:
    n_units, n_columns = len(np.unique(design.occasions)), len(design.columns)
    if design.terms and n_units <= n_columns:
        raise InputError(
            f"The model has {n_columns} coefficients, too many for {n_units} independent scans. "
            "Use fewer covariates."
        )
    lengths = np.linalg.norm(design.matrix, axis=0)
    _, singular, right = np.linalg.svd(design.matrix / np.where(lengths, lengths, 1), False)
    if singular[-1] < 1e-7:
        involved = [c for c, w in zip(design.columns, right[-1], strict=True) if abs(w) > 1e-4]
        raise InputError(
            f"The effects of {', '.join(involved)} cannot be told apart: the covariates are "
            "collinear, or a combination of levels has no scans. Simplify the formula."
        )
