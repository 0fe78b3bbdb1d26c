"""One spelling for each column in a model, so that `age` and `Age` are never taken for two variables."""

from countfit.data.table import Table
from countfit.formula import tree
from countfit.formula.tree import Call, Chain, Name, Node, Prefix, names_in


class Spelling:
    """The first spelling that it meets for a column stands for all later ones."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._first: dict[str, str] = {}

    def of(self, name: str) -> str:
        column = self._table.find(name)
        return name if column is None else self._first.setdefault(column, name)

    def __call__(self, node: Node) -> Node:
        if isinstance(node, Name):
            return node if self.of(node.name) == node.name else tree.name(self.of(node.name), node.place)
        if all(self.of(name.name) == name.name for name in names_in(node)):
            return node
        if isinstance(node, Call):
            arguments = [self(argument) for argument in node.arguments]
            return tree.call(node.function, arguments, [(key, self(value)) for key, value in node.keywords], node.place)
        if isinstance(node, Prefix):
            return tree.prefix(node.operator, self(node.operand), node.place)
        if isinstance(node, Chain):
            return tree.chain([self(operand) for operand in node.operands], list(node.operators))
        return node
