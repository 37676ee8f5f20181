"""How one function is compiled: always inlined, and optionally held to single precision.

Numba widens `0.1 * x` and `1 - x` to float64, which halves the vector width. A compiler pass
narrows every intermediate number in a part's method, and LLVM then shrinks the arithmetic itself.
"""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core import codegen, compiler, compiler_machinery, ir, untyped_passes
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

PACKAGE = Path(__file__).parents[1]


def _cast(family: Any, to: Any) -> Any:
    """An intrinsic that casts numbers of this family, and leaves all else as it is."""

    @intrinsic
    def cast(typer: Any, value: Any) -> Any:
        result = to if isinstance(value, family) else value

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            narrowed = context.cast(builder, args[0], value, result)
            return impl_ret_borrowed(context, builder, result, narrowed)

        return result(value), lower

    return cast


narrow, as_real = _cast(types.Float, types.float32), _cast(types.Integer, types.float64)


class Rewrite(compiler_machinery.FunctionPass):
    """A pass that may replace the value of each assignment, after adding others before it."""

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                if isinstance(statement, ir.Assign):
                    statement.value = self.rewrite(block, statement.value)
                block.body.append(statement)
        return True

    def rewrite(self, block: Any, value: Any) -> Any:
        raise NotImplementedError


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class RealPowers(Rewrite):
    _name = "neurosim_real_powers"  # for Numba takes 10 ** -1 to be 0

    def rewrite(self, block: Any, value: Any) -> Any:
        if _is_arithmetic(value) and value.fn in (operator.pow, operator.ipow):
            value.lhs = _name(block, _call(block, as_real, value.lhs))
        return value


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class SinglePrecision(Rewrite):
    _name = "neurosim_single_precision"

    def rewrite(self, block: Any, value: Any) -> Any:
        is_constant = isinstance(value, ir.Const | ir.Global | ir.FreeVar)
        if _is_arithmetic(value) or (is_constant and type(value.value) is float):
            return _call(block, narrow, _name(block, value))
        return value


def _is_arithmetic(value: Any) -> bool:
    return isinstance(value, ir.Expr) and value.op in ("binop", "inplace_binop")


def _name(block: Any, value: Any) -> Any:
    variable = block.scope.redefine("$single", value.loc)
    block.body.append(ir.Assign(value, variable, value.loc))
    return variable


def _call(block: Any, function: Any, argument: Any) -> Any:
    callee = _name(block, ir.Global("cast", function, argument.loc))
    return ir.Expr.call(callee, [argument], (), argument.loc)


class Ingredient(codegen.JITCodeLibrary):
    """Code that is only ever inlined, so it is tidied but not vectorised or assembled alone."""

    def _optimize_final_module(self) -> None: ...

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Pipeline(compiler.CompilerBase):
    rewrites: tuple[type[Rewrite], ...] = (RealPowers,)

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        for rewrite in self.rewrites:
            passes.add_pass_after(rewrite, untyped_passes.TranslateByteCode)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        context, flags = self.state.targetctx, self.state.flags
        self.state.library = Ingredient(context.codegen(), function.__qualname__)
        flags.no_compile = True
        flags.noalias = True  # nothing writes through one operand and then reads through another
        result = super().compile_extra(function)
        handle = list[None]().append  # Numba files compiled code under a built-in function object
        context.insert_user_function(handle, result.fndesc, [result.library])
        return result._replace(entry_point=handle)


class SinglePipeline(Pipeline):
    rewrites = (RealPowers, SinglePrecision)


def jit(function: Callable[..., Any], single: bool) -> Any:
    return numba.njit(
        function,
        pipeline_class=SinglePipeline if single else Pipeline,
        boundscheck=is_users(function.__code__.co_filename),
        fastmath={"contract"},
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )


def is_users(file: str) -> bool:
    return not Path(file).is_relative_to(PACKAGE)
