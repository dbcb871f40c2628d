"""Skip the judge's share of a check whose every reply equals that of an earlier pass.

Given its seed, a check depends on the worker's replies alone, and most correct answers in a class
return the same values. The learner's code still runs on every input.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

MAX_TRANSCRIPTS_PER_GAP = 16
MAX_TRANSCRIPT_BYTES = 2**20


class Message(NamedTuple):
    request: bytes
    reply: bytes


class Transcript(NamedTuple):
    """The calls of one gap's check that passed, and its notes."""

    messages: Sequence[Message]
    notes: Sequence[str]


type Transcripts = dict[tuple[Callable[..., None], int], list[Transcript]]  # by check and seed


class Recorder:
    """Exchanges one gap's calls, and keeps them for a `Transcript`."""

    def __init__(self, exchange: Callable[[bytes], bytes]) -> None:
        self._exchange = exchange
        self._replayed: deque[Message] = deque()
        self._messages: list[Message] = []

    def find_match(self, transcripts: Sequence[Transcript]) -> Transcript | None:
        """Send the transcripts' requests, and return the one whose replies the worker repeats."""
        while transcripts:
            index, first = len(self._replayed), transcripts[0]
            if index == len(first.messages):
                return first
            request = first.messages[index].request
            self._replayed.append(message := Message(request, self._exchange(request)))
            transcripts = [each for each in transcripts if message in each.messages[index:][:1]]
        return None

    def exchange(self, request: bytes) -> bytes:
        """Return the reply to `request`. A call that `find_match` has made is not made again."""
        if self._replayed and self._replayed[0].request == request:
            message = self._replayed.popleft()
        else:
            self._replayed.clear()
            message = Message(request, self._exchange(request))
        self._messages.append(message)
        return message.reply

    def record_pass(self, transcripts: list[Transcript], notes: Sequence[str]) -> None:
        byte_count = sum(len(request) + len(reply) for request, reply in self._messages)
        if len(transcripts) < MAX_TRANSCRIPTS_PER_GAP and byte_count <= MAX_TRANSCRIPT_BYTES:
            transcripts.append(Transcript(tuple(self._messages), tuple(notes)))
