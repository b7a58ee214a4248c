"""The head renderer behind the `rendered` dataset. It needs the `render` extra."""
