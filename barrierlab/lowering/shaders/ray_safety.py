"""Checks that a step's own SPIR-V cannot lead a ray to memory that the lab has not prepared."""

from barrierlab.analysis.compile.spirv import Module, Op, instructions
from barrierlab.path.commands.ray_tracing import INSTANCE_BYTES

_ACCESS_CHAIN, _MEMBER_DECORATE, _EXECUTE_CALLABLE = 65, 72, 4446
_ARRAY_STRIDE, _BINDING, _OFFSET = 6, 33, 35
_SHADER_RECORD_BUFFER = 5343
_ADDRESS_OFFSET = 56  # of `accelerationStructureReference`


def follows_tables(code: bytes) -> bool:
    """Whether it calls a callable shader or has a shader record. Both come from the binding table."""
    return any(
        op == _EXECUTE_CALLABLE or (op == Op.VARIABLE and args[2] == _SHADER_RECORD_BUFFER)
        for op, args in instructions(code)
    )


def keeps_addresses(code: bytes, binding: int) -> bool:
    """Whether a binding is an array of instances, of which it reaches only members before the address."""
    module = Module(code)
    offsets = {
        (args[0], args[1]): args[3]
        for op, args in instructions(code)
        if op == _MEMBER_DECORATE and args[2] == _OFFSET
    }
    chains = [args for body in module.functions.values() for op, args in body if op == _ACCESS_CHAIN]
    stores = {args[0] for body in module.functions.values() for op, args in body if op == Op.STORE}
    pointers = {args[2] for args in chains}
    for variable, (block, _) in module.variables.items():
        if module.decorations[variable].get(_BINDING) != (binding,):
            continue
        members = module.types[block][1]
        if len(members) != 1 or offsets.get((block, 0)) != 0:
            return False
        if module.decorations[members[0]].get(_ARRAY_STRIDE) != (INSTANCE_BYTES,):
            return False
        instance = module.types[members[0]][1][0]
        own = [args for args in chains if args[2] == variable]
        if not own or variable in stores:
            return False
        for _, result, _, *indices in own:
            if len(indices) < 3 or result in pointers or any(i not in module.constants for i in indices[2:]):
                return False
            if offsets.get((instance, module.constants[indices[2]] + 1), INSTANCE_BYTES) > _ADDRESS_OFFSET:
                return False
    return True
