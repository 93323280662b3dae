"""Which slot of the key-value cache holds which token. It knows nothing of tensors."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence

_Key = tuple[Hashable, int]


class PrefixCache:
    """A trie with one slot for each token, so that sequences share the slots of a common prefix.

    A token's key is the slot of the token before it, with its own id. The first token has a `root`
    in place of that slot, which keeps apart sequences whose keys and values differ.
    """

    def __init__(self) -> None:
        self._slots: dict[_Key, int] = {}
        self._keys: list[_Key] = []
        self._users: list[int] = []
        self._idle: OrderedDict[int, None] = OrderedDict()  # the least recently used comes first

    @property
    def size(self) -> int:
        return len(self._keys)

    @property
    def in_use(self) -> int:
        return self.size - len(self._idle)

    def hold(self, root: Hashable, tokens: Iterable[int]) -> list[int]:
        """The slots of the longest prefix that is cached. They are kept until `release`."""
        slots = []
        parent = root
        for token in tokens:
            if (slot := self._slots.get((parent, token))) is None:
                break
            self._users[slot] += 1
            self._idle.pop(slot, None)
            slots.append(parent := slot)
        return slots

    def extend(self, parent: Hashable, tokens: Sequence[int], limit: int) -> list[int]:
        """Hold a slot for each token after `parent`. Beyond `limit` slots, idle ones are reused."""
        slots = self.hold(parent, tokens)
        for token in tokens[len(slots) :]:
            key = (slots[-1] if slots else parent, token)
            if self.size >= limit and self._idle:
                slot, _ = self._idle.popitem(last=False)
                del self._slots[self._keys[slot]]
                self._keys[slot], self._users[slot] = key, 1
            else:
                slot = self.size
                self._keys.append(key)
                self._users.append(1)
            self._slots[key] = slot
            slots.append(slot)
        return slots

    def release(self, slots: Sequence[int]) -> None:
        # The last token goes first, so no slot is reused while a key still names it as its parent.
        for slot in reversed(slots):
            self._users[slot] -= 1
            if not self._users[slot]:
                self._idle[slot] = None
