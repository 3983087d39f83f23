"""The recordings that a table of detections covers: how long each lasts, and when it began."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from pathlib import Path

import pandas as pd

from sedsep.audio.files import audio_info, find_audio
from sedsep.counting.clock import Header, in_zone, read_header, recording_start
from sedsep.counting.table import Recorded
from sedsep.errors import UserError, listed
from sedsep.labels.matching import match_names
from sedsep.progress import progress

logger = logging.getLogger(__name__)

# An event may begin this long after its recording ends, since tables round their times.
LATE_SECONDS = 0.1


class Survey:
    """Detections and their recordings. A recording that cannot be counted is left out, and
    `left_out` has its name under the reason."""

    def __init__(self, events: pd.DataFrame, filenames: Sequence[str], skip_missing: bool) -> None:
        self.events = events
        self.recordings = dict.fromkeys(filenames, Recorded())
        self.left_out: dict[str, list[str]] = defaultdict(list)
        self._skip_missing = skip_missing
        self._headers: dict[str, Header] = {}

    def measure_audio(self, folder: Path, with_unnamed: bool) -> None:
        """Take lengths and headers from the audio below `folder`."""
        if not folder.is_dir():
            raise UserError(f"{folder}: is not a folder. Give the one that holds the recordings.")
        files = {path.relative_to(folder).as_posix(): path for path in find_audio(folder, True)}
        durations = {}
        for name in progress(self._match(list(files), folder, with_unnamed), "Reading headers"):
            try:
                durations[name] = audio_info(files[name]).duration
                self._headers[name] = read_header(files[name])
            except (UserError, OSError) as error:
                self._leave_out(name, str(error).removeprefix(f"{files[name]}: ").rstrip("."))
        self._set_durations(durations)

    def take_durations(
        self, durations: Mapping[str, float], path: Path, with_unnamed: bool
    ) -> None:
        self._match(list(durations), path, with_unnamed)
        self._set_durations(durations)

    def find_starts(self, source: str | None, recorder_zone: tzinfo | None) -> None:
        for name, recorded in list(self.recordings.items()):
            try:
                start = recording_start(name, self._headers.get(name, Header()), source)
                self.recordings[name] = Recorded(recorded.seconds, in_zone(start, recorder_zone))
            except UserError as error:
                self._leave_out(name, str(error))

    def _match(self, available: list[str], origin: Path, with_unnamed: bool) -> list[str]:
        """Give the recordings their names in `available`, and return those."""
        matches = match_names(self.recordings, available)
        missing = [name for name in self.recordings if name not in matches]
        if missing and self._skip_missing:
            logger.warning("Left out the missing recordings %s.", listed(missing))
        elif missing:
            self.left_out[f"not found in {origin}"] = missing
        self.events = self.events.assign(filename=self.events.filename.map(matches))
        self.recordings = dict.fromkeys(available if with_unnamed else matches.values(), Recorded())
        if unnamed := [name for name in available if name not in self.recordings]:
            logger.warning(
                "%s: not named in the detections, so not counted. If they were searched and "
                "nothing was found, add --all-recordings.",
                listed(unnamed),
            )
        return list(self.recordings)

    def _set_durations(self, durations: Mapping[str, float]) -> None:
        last_onsets = self.events.groupby("filename").onset.max().to_dict()
        expansions = {name: header.time_expansion for name, header in self._headers.items()}
        for name in list(self.recordings):
            if last_onsets.get(name, 0) > durations[name] + LATE_SECONDS:
                self._leave_out(name, "a detection begins after its end, so is of other audio")
            elif not durations[name]:
                self._leave_out(name, "holds no samples")
            else:
                self.recordings[name] = Recorded(durations[name] / expansions.get(name, 1))
        slower = self.events.filename.map(expansions).fillna(1)
        times = {edge: self.events[edge] / slower for edge in ("onset", "offset")}
        self.events = self.events.assign(**times)

    def _leave_out(self, name: str, reason: str) -> None:
        del self.recordings[name]
        self.left_out[reason].append(name)
