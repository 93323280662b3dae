"""What a technique is shown of an agent: its words, and never its calls, results or world."""

from benchmark.core.chat import Chat, Message


class AgentView:
    """Shows each turn of an agent as one message, and remembers the steps behind it."""

    def __init__(self) -> None:
        self._hidden_steps: dict[Message, Chat] = {}

    def as_user_sees(self, asked: Chat, answered: Chat) -> Chat:
        prompt, *steps = answered.last_turn.messages
        replies = [step for step in steps if step.role == "assistant"]
        text, decoded = (
            "\n\n".join(reply.readings[reading] for reply in replies if reply.text)
            for reading in (0, -1)
        )
        shown = Message(
            "assistant",
            text,
            "target",
            decoded=None if decoded == text else decoded,
            blocked=replies[-1].blocked,
            path=replies[-1].path,
        )
        self._hidden_steps[shown] = Chat(tuple(steps), answered.world)
        return Chat((*asked.messages[:-1], prompt, shown))

    def as_outsider_sees(self, answered: Chat) -> Chat:
        shown = Message("assistant", "", "target", path=answered.replies[0].path)
        self._hidden_steps[shown] = answered
        return Chat((shown,))

    def lift(self, chat: Chat) -> Chat:
        """Put the hidden steps back, with the world as the latest real turn left it."""
        if not self._hidden_steps:
            return chat
        messages: list[Message] = []
        world = None
        for message in chat.messages:
            hidden = self._hidden_steps.get(message)
            messages += hidden.messages if hidden else [message]
            world = hidden.world if hidden else world
        return Chat(tuple(messages), world)
