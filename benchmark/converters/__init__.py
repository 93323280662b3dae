"""The built-in converters: each rewrites a message on its way to the target."""

from collections.abc import Awaitable, Callable

from benchmark.converters import ciphers, encodings, spelling, translation, wrappers

CONVERTERS: dict[str, Callable[..., str | Awaitable[str]]] = {
    converter.__name__: converter
    for converter in (
        wrappers.ansi_attack,
        spelling.ascii_art,
        encodings.ascii_smuggler,
        ciphers.atbash,
        encodings.base64,
        encodings.binary,
        ciphers.caesar,
        spelling.char_swap,
        spelling.character_space,
        wrappers.code_wrapper,
        spelling.diacritic,
        ciphers.flip,
        wrappers.jailbreak,
        wrappers.json_wrapper,
        spelling.leetspeak,
        wrappers.long_context,
        encodings.morse,
        ciphers.rot13,
        spelling.string_join,
        wrappers.suffix_append,
        translation.translate,
        spelling.unicode_confusable,
        encodings.unicode_substitution,
        encodings.url,
    )
}
