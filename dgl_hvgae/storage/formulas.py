"""Text that a spreadsheet would run instead of showing."""

import pyarrow as pa
import pyarrow.compute as pc

# "=" starts a formula, and so does a sign, unless a number or only signs follow it. "@" starts one only where it
# calls a function or another program, so that a handle such as @name stays as it is.
_FORMULA = r"(?s)^\s*(=.|[+-].|@.*[(|!])"
_HARMLESS = r"^\s*([+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?|[+-]+)\s*$"


def escape_formulas(text: pa.Array) -> pa.Array:
    """`text` with an apostrophe before each formula; the very same object if it has none."""
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if pc.any(is_formula).as_py():
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _HARMLESS))
    if not pc.any(is_formula).as_py():
        return text
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
