"""A formula as the choices that a user ticks, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from napari_demix.group.formula import parse, written


@dataclass
class Terms:
    """Main effects and interactions, with the types and references that are not automatic.

    >>> terms = Terms.read("C(group, b) * age", ["group", "age"])
    >>> terms.tick(("group", "age"), False)
    >>> str(terms)
    'C(group, b) + age'
    """

    products: list[tuple[str, ...]] = field(default_factory=list)
    is_categorical: dict[str, bool] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, text: str, columns: Sequence[str]) -> "Terms":
        parsed = parse(text, columns)
        if set(parsed.text) & set("*:"):
            from formulaic import Formula

            aliases = [[one.expr for one in term.factors] for term in Formula(parsed.text)]
        else:
            aliases = [[f"x{index}"] for index in range(len(parsed.columns))]
        products = [
            tuple(parsed.columns[int(alias[1:])] for alias in term if alias != "1")
            for term in aliases
        ]
        return cls(list(filter(None, products)), parsed.is_categorical, parsed.references)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for product in self.products for name in product))

    def tick(self, product: tuple[str, ...], is_on: bool) -> None:
        """A term that goes takes the interactions that contain it along."""
        if not is_on:
            self.products = [one for one in self.products if not set(product) <= set(one)]
        elif set(product) not in map(set, self.products):
            self.products = sorted([*self.products, product], key=len)

    def __str__(self) -> str:
        spelled = set()

        def spell(name: str) -> str:
            if name in spelled:
                return written(name, None)
            spelled.add(name)
            return written(name, self.is_categorical.get(name), self.references.get(name))

        return " + ".join(":".join(map(spell, product)) for product in self.products)
