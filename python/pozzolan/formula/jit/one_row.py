"""A whole tape as a C function of one row, for `low_level_callable`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from iced_x86 import Code, Register

from .registers import MOST_CELLS
from .segments import Value
from .x86 import CELL, MOST_LITERALS, STACK, Avx2, at

#: On Windows, a function may overwrite this many bytes above its return address.
_SHADOW_SPACE = 32


class OneRow(Avx2):
    """Compiles a RowKernel of cpp/engine/kernel.hpp, which returns the probe's register."""

    registers = range(Register.XMM0, Register.XMM15 + 1)
    forms: ClassVar = {
        **{form: name.replace("YMM", "XMM").replace("256", "128") for form, name in Avx2.forms.items()},
        "broadcast": "VEX_VMOVDDUP_XMM_XMMM64",
    }
    scalars = Register.RDX
    kept = (Register.RSI, scalars, STACK)

    def __init__(self, columns: int, functions: Mapping[str, int]) -> None:
        super().__init__(columns)
        self.functions = functions

    def compile(self, values: Sequence[Value]) -> bytes:
        self.emit("VEX_VPCMPEQQ_XMM_XMM_XMMM128", self.probe, self.probe, self.probe)  # a NaN
        self.emit("CMP_RM32_IMM32", Register.EDI, immediate=self.first_output)
        self.return_unless(Code.JE_REL32_64)
        self.emit("TEST_RM64_R64", self.scalars, self.scalars)
        self.return_unless(Code.JNE_REL32_64)
        return super().compile(values)

    def slots_in(self, values: Sequence[Value]) -> Iterable[float]:
        return ()  # the inputs lie side by side

    def return_unless(self, branch: Any) -> None:
        self.skip(branch, 1)
        self.emit("RETNQ")

    def function(self, values: Sequence[Value]) -> None:
        self.allocate(values)
        self.body(values)

    def compute(self, value: Value, args: list[Any]) -> None:
        if value.op not in self.functions:
            super().compute(value, args)
            return
        # A call may change any register. Values are never in the first two, so no move spoils another.
        for alive in list(self.vectors.held):
            self.vectors.evict(alive)
        for register, arg in zip(self.registers, args, strict=False):
            self.move(register, arg)
        homes = [at(Register.RSP, CELL * MOST_CELLS + 8 * (MOST_LITERALS + k)) for k in range(len(self.kept))]
        for home, register in zip(homes, self.kept, strict=True):
            self.emit("MOV_RM64_R64", home, register)
        self.emit("MOV_R64_IMM64", Register.RAX, immediate=self.functions[value.op])
        self.emit("SUB_RM64_IMM32", Register.RSP, immediate=_SHADOW_SPACE)
        self.emit("CALL_RM64", Register.RAX)
        self.emit("ADD_RM64_IMM32", Register.RSP, immediate=_SHADOW_SPACE)
        for home, register in zip(homes, self.kept, strict=True):
            self.emit("MOV_R64_RM64", register, home)
        self.move(self.vectors.assign(value, ()), self.probe)

    def load_slot(self, register: Any, slot: Value) -> None:
        self.vector("broadcast", "", register, at(Register.RSI, 8 * slot.number))

    def store(self, slot: Value, register: Any) -> None:
        self.move(self.probe, register)
