"""The schedule. A pass is a function from a traced program to the changes that it would like to try."""

from reprobisect.minimizer.engine import Pass
from reprobisect.minimizer.passes import classes, expressions, inlining, parameters, slicing, statements, tensors

_SLICES: list[Pass] = [slicing.delete_what_never_ran, slicing.delete_what_the_end_does_not_need]
_CLASSES: list[Pass] = [
    classes.dissolve_wrappers,
    classes.turn_modules_into_functions,
    inlining.dissolve_classes,
    classes.take_tests_out_of_their_class,
]

OPENING: list[Pass] = [
    slicing.return_at_the_failure,
    slicing.delete_empty_branches,
    *_SLICES,
    parameters.drop_unread_options,
]

NEEDS_NO_CONTROL: list[Pass] = [statements.delete_output, statements.delete_idle_imports]
"""These leave every call of the program in its place."""

SCHEDULE: list[Pass] = [
    slicing.shorten_long_literals,
    *NEEDS_NO_CONTROL,
    statements.delete_statements,
    statements.unwrap_blocks,
    statements.drop_unused_targets,
    statements.split_assignments,
    tensors.fold_constants,
    tensors.replace_with_fresh_tensors,
    expressions.unroll_comprehensions,
    parameters.drop_parameters,
    parameters.drop_optional_parameters,
    *_CLASSES,
    inlining.inline_functions,
    expressions.hoist_operands,
    expressions.drop_arguments,
    expressions.drop_elements,
    statements.drop_decorations,
    inlining.inline_variables,
    inlining.spell_out_imports,
]

NEEDS_A_CONTROL: list[Pass] = [tensors.simplify_values, tensors.drop_dimensions, tensors.shrink_sizes]
"""These change what the program means, so something must vouch that it is still a valid one."""

KEEPS_MEANING: list[Pass] = [
    statements.delete_prints,
    *NEEDS_NO_CONTROL,
    statements.delete_other_tests,
    *_SLICES,
    statements.split_assignments,
    *_CLASSES,
    inlining.inline_functions,
    inlining.inline_variables,
    inlining.spell_out_imports,
]
"""For a wrong value that nothing vouches for. Other passes could cut the faulty call, and leave a false assertion."""
