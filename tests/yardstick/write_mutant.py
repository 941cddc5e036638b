"""Writes one of testcraft's mutants into a module, as plain source with no switch or probe, and prints the change.

It runs in the project's interpreter, and takes the folder of testcraft's runtime, the module and the mutant's number.
"""

import ast
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
from testcraft_runtime.mutation.rewrite import instrument

module, number = Path(sys.argv[2]), int(sys.argv[3])
source = module.read_bytes()
mutant = instrument(ast.parse(source), is_for_search=False)[1].mutants[number]


def place_of(node: ast.AST) -> list[object]:
    return [
        type(node),
        *(getattr(node, name, None) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset")),
    ]


class Replace(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        if place_of(node) != place_of(mutant.original):
            return self.generic_visit(node)
        print(f"line {node.lineno}: {ast.unparse(node)} -> {ast.unparse(ast.fix_missing_locations(mutant.mutated))}")
        return mutant.mutated


module.write_text(ast.unparse(ast.fix_missing_locations(Replace().visit(ast.parse(source)))), encoding="utf-8")
