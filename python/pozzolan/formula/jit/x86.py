"""A segment as an x86-64 function, in the System V convention."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from iced_x86 import Code, Encoder, Instruction, MemoryOperand, Register

from .registers import MOST_CELLS, Registers
from .segments import Value, interleaved, pressure

_BINARY = {
    "add": "VADDPD",
    "sub": "VSUBPD",
    "mul": "VMULPD",
    "div": "VDIVPD",
    "flip": "VXORPD",
    "clear": "VANDNPD",
    "or_bits": "VORPD",
}
_BOUNDS = {"at_least": "VMAXPD", "at_most": "VMINPD"}
_FUSED = {"fma": "VFMADD", "fms": "VFMSUB", "fnma": "VFNMADD"}
#: The modes of the rounding instruction, with the bit that keeps it from signalling.
_ROUNDINGS = {"round": 8, "floor": 9, "ceil": 10}
_PREDICATES = {
    "eq": 0x00,
    "unordered": 0x03,
    "ne": 0x04,
    "ordered": 0x07,
    "true": 0x0F,
    "lt": 0x11,
    "le": 0x12,
}
CELL, _BRANCH_SIZE, MOST_LITERALS = 64, 6, 4
#: The processor overlaps shorter loops by itself, and longer ones would outgrow its cache.
_WORTH_INTERLEAVING = range(8, 400)
#: Twice this many values fit the stack, with room to spare for conditions.
_MOST_ALIVE = 20
_SLOTS, _SCALARS, _END, _OFFSET = Register.RDI, Register.RSI, Register.RDX, Register.RAX
_SPARE, STACK = Register.R8, Register.R9
#: These hold the addresses of slots. The second kind must be restored.
_FREE = (Register.RCX, Register.R10, Register.R11)
_BORROWED = (Register.RBX, Register.RBP, Register.R12, Register.R13, Register.R14, Register.R15)


def at(base: Any, displacement: float = 0, index: Any = Register.NONE) -> MemoryOperand:
    return MemoryOperand(base, index, displ=int(displacement), displ_size=1 if displacement else 0)


class Avx2:
    """Compiles a Segment of cpp/engine/native.hpp. A condition is a vector of set or clear bits."""

    width, registers = 32, range(Register.YMM0, Register.YMM15 + 1)
    half_scratch = Register.XMM1
    #: iced-x86's name for each form of instruction, given the mnemonic.
    forms: ClassVar = {
        "binary": "VEX_{}_YMM_YMM_YMMM256",
        "unary": "VEX_{}_YMM_YMMM256",
        "widen": "VEX_VCVTPS2PD_YMM_XMMM128",
        "narrow": "VEX_VCVTPD2PS_XMM_YMMM256",
        "store_half": "VEX_VMOVUPS_XMMM128_XMM",
        "root": "VEX_VSQRTPD_YMM_YMMM256",
        "round": "VEX_VROUNDPD_YMM_YMMM256_IMM8",
        "store": "VEX_{}_YMMM256_YMM",
        "broadcast": "VEX_VBROADCASTSD_YMM_M64",
        "compare": "VEX_VCMPPD_YMM_YMM_YMMM256_IMM8",
        "blend": "VEX_VBLENDVPD_YMM_YMM_YMMM256_YMM",
    }
    scalars = _SCALARS

    def __init__(self, columns: int, floats: bool = False) -> None:
        self.first_output, self.floats = columns, floats
        #: The bytes that a vector's rows take in a slot.
        self.stride = self.width // 2 if floats else self.width
        self.is_watching = False
        self.addresses: dict[float, int] = {}
        self.encoder, self.code = Encoder(64), bytearray()
        # The probe is the sum of the first output, which is NaN if any term is; or the OR of what is watched.
        self.probe, self.scratch = self.registers[:2]
        self.literals: dict[float, MemoryOperand] = {}

    def compile(self, values: Sequence[Value]) -> bytes:
        self.addresses = dict(zip(self.slots_in(values), (*_FREE, *_BORROWED), strict=False))
        borrowed = [register for register in self.addresses.values() if register in _BORROWED]
        for register in borrowed:
            self.emit("PUSH_R64", register)
        self.emit("MOV_R64_RM64", STACK, Register.RSP)
        self.emit("SUB_RM64_IMM32", Register.RSP, immediate=CELL * (MOST_CELLS + 1))
        self.emit("AND_RM64_IMM8", Register.RSP, immediate=-CELL)
        for number in {arg.number: None for value in values for arg in value.args if arg.op == "literal"}:
            self.literals[number] = at(Register.RSP, CELL * MOST_CELLS + 8 * len(self.literals))
            self.emit("MOV_R64_IMM64", _SPARE, immediate=struct.unpack("q", struct.pack("d", number))[0])
            self.emit("MOV_RM64_R64", self.literals[number], _SPARE)
        self.function(values)
        self.emit("MOV_R64_RM64", Register.RSP, STACK)
        for register in reversed(borrowed):
            self.emit("POP_R64", register)
        self.emit("RETNQ")
        return bytes(self.code)

    def slots_in(self, values: Sequence[Value]) -> Iterable[float]:
        used = (each for value in values for each in (*value.args, value))
        return dict.fromkeys(each.number for each in used if each.op in ("slot", "store"))

    def function(self, values: Sequence[Value]) -> None:
        self.vector("binary", "VXORPD", self.probe, self.probe, self.probe)
        self.emit("XOR_R32_RM32", Register.EAX, Register.EAX)
        for slot, register in self.addresses.items():
            self.emit("MOV_R64_RM64", register, at(_SLOTS, 8 * slot))
        if self.floats:  # the caller counts the bytes of doubles
            self.emit("SHR_RM64_IMM8", _END, immediate=1)
        self.is_watching = any(value.op == "watch" for value in values)
        alive = pressure(values)
        # Two vectors pay even if some values then go to the stack.
        if len(values) in _WORTH_INTERLEAVING and alive <= _MOST_ALIVE:
            vectors = 4 if 5 * alive <= len(self.registers) else 2
            self.loop(interleaved(values, vectors), vectors * self.stride)
        self.loop(values, self.stride)
        if self.is_watching:  # the second bit joins the sign
            self.vector("binary", "VPADDQ", self.scratch, self.probe, self.probe)
            self.operate("or_bits", self.probe, self.probe, self.scratch)
        else:
            self.mark_nans()
        self.return_signs()
        self.emit("VEX_VZEROUPPER")

    def loop(self, values: Sequence[Value], stride: int) -> None:
        """Run `values` while `stride` bytes are left."""
        before, self.code = self.code, bytearray()
        self.allocate(values)
        self.vectors.pin_constants(values)
        start = len(self.code)
        self.body(values)
        self.emit("ADD_RM64_IMM32", _OFFSET, immediate=stride)
        self.test_for(stride)
        self.encode(Instruction.create_branch(Code.JBE_REL32_64, start))
        loop, self.code = self.code, before
        self.test_for(stride)
        self.skip(Code.JA_REL32_64, len(loop))
        self.code += loop

    def test_for(self, stride: int) -> None:
        self.emit("LEA_R64_M", _SPARE, at(_OFFSET, stride))
        self.emit("CMP_R64_RM64", _SPARE, _END)

    def skip(self, branch: Any, size: int) -> None:
        self.encode(Instruction.create_branch(branch, len(self.code) + _BRANCH_SIZE + size))

    def allocate(self, values: Sequence[Value]) -> None:
        cells = list(range(MOST_CELLS))
        self.vectors = Registers(self.registers[2:], values, cells, self.load, self.spill)
        self.conditions = self.bank_for_conditions(values, cells)

    def body(self, values: Sequence[Value]) -> None:
        for value in values:
            args = [self.bank(arg).fetch(arg, value.args) for arg in value.args]
            for arg in value.args:
                self.bank(arg).release(arg)
            self.compute(value, args)

    def compute(self, value: Value, args: list[Any]) -> None:
        if value.op == "store":
            self.store(value, *args)
        elif value.op == "watch":
            self.operate("or_bits", self.probe, self.probe, *args)
        else:
            self.operate(value.op, self.bank(value).assign(value, value.args, args[::-1]), *args)

    def operate(self, op: str, result: Any, *args: Any) -> None:
        if op in _BINARY:
            self.vector("binary", _BINARY[op], result, *args)
        elif op in _BOUNDS:
            self.vector("binary", _BOUNDS[op], result, args[1], args[0])  # a NaN in the last comes through
        elif op in _FUSED:
            a, b, c = args
            if result in (a, b) and result != c:
                self.vector("binary", f"{_FUSED[op]}213PD", result, b if result == a else a, c)
            else:
                self.move(result, c)
                self.vector("binary", f"{_FUSED[op]}231PD", result, a, b)
        elif op == "sqrt":
            self.vector("root", "", result, *args)
        elif op in _ROUNDINGS:
            self.vector("round", "", result, *args, immediate=_ROUNDINGS[op])
        elif op in _PREDICATES:
            self.vector("compare", "", result, *args, immediate=_PREDICATES[op])
        else:
            self.logic(op, result, *args)

    def logic(self, op: str, result: Any, condition: Any, *args: Any) -> None:
        if op == "where":
            self.vector("blend", "", result, args[1], args[0], condition)
        elif op in ("and", "or"):
            self.vector("binary", f"V{op.upper()}PD", result, condition, *args)
        elif op == "not":
            self.operate("true", self.scratch, condition, condition)
            self.operate("flip", result, condition, self.scratch)
        elif op in ("and_lt", "and_le"):
            self.operate(op[-2:], self.scratch, *args)
            self.logic("and", result, condition, self.scratch)
        else:
            self.move(result, condition)

    def mark_nans(self) -> None:
        self.operate("unordered", self.probe, self.probe, self.probe)

    def return_signs(self) -> None:
        self.emit("VEX_VMOVMSKPD_R32_YMM", Register.EAX, self.probe)

    def bank_for_conditions(self, values: Sequence[Value], cells: list[int]) -> Registers:
        return self.vectors

    def bank(self, value: Value) -> Registers:
        return self.conditions if value.is_condition else self.vectors

    def load(self, register: Any, value: Value, cell: int | None) -> None:
        if cell is not None:
            self.vector("unary", "VMOVUPD", register, at(Register.RSP, CELL * cell))
        elif value.op == "slot":
            self.load_slot(register, value)
        else:
            home = (
                self.literals[value.number] if value.op == "literal" else at(self.scalars, 8 * value.number)
            )
            self.vector("broadcast", "", register, home)

    def spill(self, register: Any, cell: int) -> None:
        self.vector("store", "VMOVUPD", at(Register.RSP, CELL * cell), register)

    def load_slot(self, register: Any, slot: Value) -> None:
        self.vector("widen" if self.floats else "unary", "VMOVUPD", register, self.row_of(slot))

    def store(self, slot: Value, register: Any) -> None:
        if self.floats:
            self.vector("narrow", "", self.half_scratch, register)
            self.vector("store_half", "", self.row_of(slot), self.half_scratch)
        else:
            self.vector("store", "VMOVUPD", self.row_of(slot), register)
        if slot.number == self.first_output and not self.is_watching:
            self.operate("add", self.probe, self.probe, register)

    def row_of(self, slot: Value) -> MemoryOperand:
        if slot.number not in self.addresses:
            self.emit("MOV_R64_RM64", _SPARE, at(_SLOTS, 8 * slot.number))
        return at(self.addresses.get(slot.number, _SPARE), slot.vector * self.stride, _OFFSET)

    def move(self, result: Any, source: Any) -> None:
        if result != source:
            self.vector("unary", "VMOVAPD", result, source)

    def vector(self, form: str, mnemonic: str, *operands: Any, **options: Any) -> None:
        self.emit(self.forms[form].format(mnemonic), *operands, **options)

    def emit(self, name: str, *operands: Any, immediate: int | None = None, mask: Any = None) -> None:
        kinds = ["mem" if isinstance(operand, MemoryOperand) else "reg" for operand in operands]
        if immediate is not None:
            kinds, operands = [*kinds, "i64" if name.endswith("64") else "i32"], (*operands, immediate)
        # An instruction that can set its own rounding has that in its name.
        code = next(code for end in ("", "_ER", "_SAE") if (code := getattr(Code, name + end, None)))
        instruction = getattr(Instruction, "_".join(["create", *kinds]))(code, *operands)
        if mask is not None:
            instruction.op_mask = mask
        self.encode(instruction)

    def encode(self, instruction: Instruction) -> None:
        self.encoder.encode(instruction, len(self.code))
        self.code += self.encoder.take_buffer()


class Avx512(Avx2):
    """Conditions have registers of their own."""

    width, registers = 64, range(Register.ZMM0, Register.ZMM31 + 1)
    half_scratch = Register.YMM1
    forms: ClassVar = {
        "binary": "EVEX_{}_ZMM_K1Z_ZMM_ZMMM512B64",
        "unary": "EVEX_{}_ZMM_K1Z_ZMMM512",
        "widen": "EVEX_VCVTPS2PD_ZMM_K1Z_YMMM256B32",
        "narrow": "EVEX_VCVTPD2PS_YMM_K1Z_ZMMM512B64",
        "store_half": "VEX_VMOVUPS_YMMM256_YMM",
        "root": "EVEX_VSQRTPD_ZMM_K1Z_ZMMM512B64",
        "round": "EVEX_VRNDSCALEPD_ZMM_K1Z_ZMMM512B64_IMM8",
        "store": "EVEX_{}_ZMMM512_K1Z_ZMM",
        "broadcast": "EVEX_VBROADCASTSD_ZMM_K1Z_XMMM64",
        "compare": "EVEX_VCMPPD_KR_K1_ZMM_ZMMM512B64_IMM8",
    }

    def logic(self, op: str, result: Any, condition: Any, *args: Any) -> None:
        if op == "where":
            self.vector("binary", "VBLENDMPD", result, args[1], args[0], mask=condition)
        elif op in ("and_lt", "and_le"):
            self.vector("compare", "", result, *args, immediate=_PREDICATES[op[-2:]], mask=condition)
        else:
            name = {"to_condition": "EVEX_VPMOVQ2M_KR_ZMM", "from_condition": "EVEX_VPMOVM2Q_ZMM_KR"}.get(op)
            self.emit(name or f"VEX_K{op.upper()}B_KR_KR{'_KR' * len(args)}", result, condition, *args)

    def mark_nans(self) -> None:
        self.operate("unordered", Register.K1, self.probe, self.probe)
        self.logic("from_condition", self.probe, Register.K1)

    def return_signs(self) -> None:
        self.logic("to_condition", Register.K1, self.probe)
        self.emit("VEX_KMOVB_R32_KR", Register.EAX, Register.K1)

    def bank_for_conditions(self, values: Sequence[Value], cells: list[int]) -> Registers:
        def load(register: Any, _: Value, cell: int | None) -> None:
            self.emit("VEX_KMOVB_KR_KM8", register, at(Register.RSP, CELL * (cell or 0)))

        def spill(register: Any, cell: int) -> None:
            self.emit("VEX_KMOVB_M8_KR", at(Register.RSP, CELL * cell), register)

        return Registers(range(Register.K1, Register.K7 + 1), values, cells, load, spill)
