"""The grammar of formulas. Users' text is matched against it, and never evaluated.

formula  = columns joined by +, * and :, with parentheses
column   = name | `name` | C(name) | C(name, reference level) | N(name)
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from napari_demix.errors import InputError


@dataclass
class Formula:
    """A formula in which the i-th of ``columns`` is written ``x{i}``, safe to hand to formulaic."""

    text: str = ""
    columns: list[str] = field(default_factory=list)
    is_categorical: dict[str, bool] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)


def any_of(names: Iterable[str]) -> str:
    """A pattern that matches the longest of these names, or nothing if there are none."""
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"


def parse(text: str, columns: Sequence[str]) -> Formula:
    """Replace the column names in a formula by aliases, and refuse all that is not grammar.

    >>> parse("C(group, control) * Age (years)", ["group", "Age (years)"]).text
    'x0 * x1'
    """
    name = rf"`?(?P<name>(?i:{any_of(columns)}))`?(?!\w)"
    level = r"""(?:,\s*(?P<level>"(?:[^"]|"")*"|'[^']*'|[^)]*?)\s*)?"""
    column = re.compile(rf"(?:(?P<kind>[CN])\(\s*)?{name}(?(kind)\s*{level}\))")
    formula, tokens = Formula(), []
    rest = text.strip().removeprefix("~").strip()
    while rest:
        if match := column.match(rest):
            tokens.append(_alias(match, columns, formula))
        elif match := re.match(r"[+*:()]|1(?!\w)", rest):
            tokens.append(match[0])
        else:
            word = re.split(r"\s*[+*:]", rest)[0]
            raise InputError(
                f"The formula has {word!r}, which is no column of the covariate table "
                f"({', '.join(columns) or 'it has none'}). Join columns with +, * or :."
            )
        rest = rest[match.end() :].lstrip()
    shape = "".join("x" if token[0] in "x1" else token for token in tokens)
    while (simpler := re.sub(r"\(x\)|x[+*:]x", "x", shape)) != shape:
        shape = simpler
    if shape not in ("", "x"):
        raise InputError(f"The formula {text!r} lacks a column, an operator or a parenthesis.")
    formula.text = " ".join(tokens) or "1"
    return formula


def written(name: str, categorical: bool | None, reference: str | None = None) -> str:
    """A column as a formula spells it.

    >>> written("Age (years)", None), written("dose", False), written("group", True, "no (0)")
    ('`Age (years)`', 'N(dose)', 'C(group, "no (0)")')
    """
    name = name if name.isidentifier() else f"`{name}`"
    if reference is None:
        return name if categorical is None else f"{'C' if categorical else 'N'}({name})"
    if not re.fullmatch(r"[\w.-]+", reference):
        reference = '"' + reference.replace('"', '""') + '"'
    return f"C({name}, {reference})"


def _alias(match: re.Match[str], columns: Sequence[str], formula: Formula) -> str:
    typed = match["name"]
    name = typed if typed in columns else next(c for c in columns if c.lower() == typed.lower())
    if name not in formula.columns:
        formula.columns.append(name)
    if match["kind"]:
        formula.is_categorical[name] = match["kind"] == "C"
    if level := match["level"]:
        is_quoted = level[0] == level[-1] and level[0] in "\"'"
        formula.references[name] = level[1:-1].replace('""', '"') if is_quoted else level
    return f"x{formula.columns.index(name)}"
