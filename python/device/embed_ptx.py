"""Wraps the PTX of triton.cu as an LLVM module, which is the only kind of library that Triton links.

The PTX travels as assembly, so LLVM spends no time on it. Each export is the body of a naked function, so the
linker leaves out those that a kernel does not call, and ptxas need not parse them. The variables and the
functions that exports share are module-level assembly.
"""

import re
import sys
from pathlib import Path

EXPORT = re.compile(r"^\.func +\(\.param \.b64 func_retval0\) (heddle_\w+)\(([^)]*)\)[^{;]*(?=\{)", re.M)
# The kernel's file has a header of its own.
LEFT_OUT = (".version", ".target", ".address_size")


def without_blanks_and_comments(ptx: str) -> str:
    lines = (line.partition("//")[0].strip() for line in ptx.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith(LEFT_OUT))


def end_of_block(ptx: str, opening: int) -> int:
    depth = 0
    for brace in re.compile("[{}]").finditer(ptx, opening):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    raise ValueError("the PTX ends inside a function")


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\5C").replace('"', "\\22").replace("\n", "\\0A") + '"'


def naked_function(name: str, arity: int, body: str) -> str:
    """The body reads its arguments and returns by itself: LLVM names a function's parameters as nvcc does."""
    assembly = quoted(body.replace("$", "$$"))
    return (
        f"define i64 @{name}({', '.join(['i64'] * arity)}) naked noinline optnone convergent nounwind {{\n"
        f'  call void asm sideeffect {assembly}, "~{{memory}}"() convergent\n'
        "  ret i64 poison\n"
        "}"
    )


def main(source: Path, target: Path) -> None:
    ptx = without_blanks_and_comments(source.read_text())
    # A kernel with assertions of its own declares this again, and the two must agree.
    ptx = re.sub(r"(\.extern \.func __assertfail\s*\([^)]*\))\s*;", r"\1 .noreturn;", ptx)
    functions, shared, position = [], "", 0
    for export in EXPORT.finditer(ptx):
        shared += ptx[position : export.start()]
        position = end_of_block(ptx, export.end())
        functions.append(naked_function(export[1], export[2].count(".param"), ptx[export.end() : position]))
    if not functions:
        sys.exit(f"{source} exports no function.")
    # The host looks the state up by its name.
    shared = re.sub(r"^(?=\.const .* heddle_state_block\[)", ".visible ", shared + ptx[position:], flags=re.M)
    target.write_text("\n".join([f"module asm {quoted(shared)}", *functions, ""]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
