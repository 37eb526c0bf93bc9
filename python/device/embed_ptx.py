"""Wraps the PTX of triton.cu as an LLVM module, which is the only kind of library that Triton links.

The PTX travels as module-level assembly, so LLVM spends no time on it, and ptxas assembles only the functions
that a kernel calls. Each export gets an LLVM function of its name, less the prefix, that calls it.
"""

import re
import sys
from pathlib import Path

EXPORT = re.compile(r"^\.visible \.func +\(\.param \.b64 \w+\) heddle_triton_(\w+)\(([^)]*)\)", re.M)
# The kernel's file has a header of its own, and its ptxas may be too old for a function's register limit.
LEFT_OUT = (".version", ".target", ".address_size", ".local_maxnreg", "//")


def module_assembly(ptx: str) -> list[str]:
    # A kernel with assertions of its own declares this again, and the two must agree.
    ptx = re.sub(r"(\.extern \.func __assertfail\s*\([^)]*\))\s*;", r"\1 .noreturn;", ptx)
    # ptxas keeps every function that is visible.
    lines = (line.strip() for line in ptx.replace(".visible .func", ".func").splitlines())
    kept = (line for line in lines if line and not line.startswith(LEFT_OUT))
    return ['module asm "' + line.replace("\\", "\\5C").replace('"', "\\22") + '"' for line in kept]


def caller(name: str, arity: int) -> str:
    words = range(arity)
    stores = "".join(f".param .b64 p{i}; st.param.b64 [p{i}], ${i + 1}; " for i in words)
    call = f"call.uni (r), heddle_triton_{name}, ({', '.join(f'p{i}' for i in words)});"
    assembly = f"{{ {stores}.param .b64 r; {call} ld.param.b64 $0, [r]; }}"
    arguments = ", ".join(f"i64 %a{i}" for i in words)
    constraints = f"=l,{'l,' * arity}~{{memory}}"
    return (
        f"define i64 @heddle_{name}({arguments}) alwaysinline convergent {{\n"
        f'  %r = call i64 asm sideeffect "{assembly}", "{constraints}"({arguments}) convergent\n'
        "  ret i64 %r\n"
        "}"
    )


def main(source: Path, target: Path) -> None:
    ptx = source.read_text()
    arities = {name: parameters.count(".param") for name, parameters in EXPORT.findall(ptx)}
    if not arities:
        sys.exit(f"{source} exports no function.")
    callers = [caller(name, arity) for name, arity in arities.items()]
    target.write_text("\n".join([*module_assembly(ptx), *callers, ""]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
