"""The stores below `dump/`: the folder of each, and the command that fills it.

The planner has them filled ahead, in parallel jobs. A command that is run by hand fills those
that it lacks itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sedsep.checksums import Checksums
from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.prepared import tables_digest
from sedsep.corpora.whole import as_scored, is_cut
from sedsep.detection.clips import FeatureSet
from sedsep.detection.config import DetectorConfig
from sedsep.features.store import Store
from sedsep.files import signature
from sedsep.fusion.tuning import ScoredSet
from sedsep.inference.probe import probe_front_end
from sedsep.inference.recording_scores import join_recordings
from sedsep.provenance import Figures, Provenance
from sedsep.recipe.cache import Step, TrainedModel, key
from sedsep.separation.mixtures import Stems


class DetectorInputs(NamedTuple):
    """The stores that a detector reads for one set."""

    clips: ClipSet
    mixtures: Step
    sources: Step | None
    embeddings: Step | None

    @property
    def key(self) -> str:
        return key(
            "Inputs", mixtures=self.mixtures, sources=self.sources, embeddings=self.embeddings
        )

    @property
    def steps(self) -> list[Step]:
        return [step for step in (self.mixtures, self.sources, self.embeddings) if step]

    def open(self) -> FeatureSet:
        data = self.clips.data
        sources, embeddings = (
            Store(step.result()) if step else None for step in (self.sources, self.embeddings)
        )
        mixtures = Store(self.mixtures.result())
        stored = data.durations, mixtures, sources, data.events, data.tags, embeddings
        return FeatureSet(*stored, data.soft_events, data.verdicts)


class Dump:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.checksums = Checksums(self.root)

    def provenance(
        self,
        sets: Sequence[ClipSet],
        models: Sequence[TrainedModel | None] = (),
        probe: Callable[[], Figures] | None = None,
        **more: str | None,
    ) -> Provenance:
        inputs = {f"the audio of {each.name}": self.checksums.of(each.paths) for each in sets}
        inputs |= {f"the {name.replace('_', ' ')}": value for name, value in more.items()}
        return Provenance(inputs, [model.path for model in models if model], probe)

    def waveforms(self, clips: ClipSet) -> Step:
        """The stems of a separation set."""
        name = key("Waveforms", audio=_audio_key(clips))
        return self._store(3, "extract", "waveforms", name, clips, _shape(clips))

    def stems(self, clips: ClipSet) -> Stems:
        return Stems(clips.stems, Store(self.waveforms(clips).result()))

    def sources(self, clips: ClipSet, separator: TrainedModel) -> Step:
        """A detection set's separated sources."""
        name = key("Sources", audio=_audio_key(clips), separator=separator)
        arguments = {"model": separator.path}
        return self._store(5, "separate-sets", "sources", name, clips, arguments, [], [separator])

    def estimates(self, clips: ClipSet, separator: TrainedModel) -> Step:
        """A separation set's separated sources; or their scores, if they are named classes."""
        if separator.knows_classes:
            return self._from_stems("score-classes", "class_scores", clips, separator)
        references = self.waveforms(clips)
        name = key("Estimates", references=references, separator=separator)
        arguments = {"model": separator.path, "dump": self.root}
        return self._store(
            9, "separate-sets", "estimates", name, clips, arguments, [references], [separator]
        )

    def stem_scores(self, clips: ClipSet, detector: TrainedModel) -> Step:
        return self._from_stems("decode-stems", "stem_scores", clips, detector)

    def encoder(self, model: str) -> Step:
        """`model` is a folder, or else a name on the Hugging Face Hub."""
        folder = Path(model).expanduser().absolute()
        name = key("FetchedEncoder", model=model)
        if folder.is_dir():
            files = (path for path in sorted(folder.iterdir()) if path.is_file())
            model, name = str(folder), key("FetchedEncoder", contents=signature(files))
        return Step(3, "fetch-encoder", {"model": model}, self.root / "pretrained", "encoder", name)

    def detector_inputs(
        self, clips: ClipSet, config: DetectorConfig, separator: TrainedModel | None
    ) -> DetectorInputs:
        arguments = {"config": config} | _shape(clips)
        probe = partial(probe_front_end, config.features, clips.corpus.sample_rate)
        name = key("Features", audio=_audio_key(clips), config=config.features)
        mixtures = self._store(3, "extract", "features", name, clips, arguments, probe=probe)
        sources = features = embeddings = None
        if separator:
            sources = self.sources(clips, separator)
            name = key("SourceFeatures", sources=sources, config=config.features)
            arguments = arguments | {"sources": sources.folder}
            where = "extract", "source_features", name, clips
            features = self._store(7, *where, arguments, [sources], [separator], probe)
        if config.pretrained:
            encoder = self.encoder(config.pretrained.model)
            name = key(
                "SourceEmbeddings" if sources else "Embeddings",
                audio=_audio_key(clips),
                encoder=encoder,
                frames=config.frames(clips.samples),
                sources=sources,
            )
            where, needs = ("embed", "embeddings", name, clips), [encoder, *filter(None, [sources])]
            arguments = arguments | {"encoder": encoder.folder}
            embeddings = self._store(7 if sources else 3, *where, arguments, needs, [separator])
        return DetectorInputs(clips, mixtures, features, embeddings)

    def scores(
        self, clips: ClipSet, detector: TrainedModel, separator: TrainedModel | None
    ) -> Step:
        assert detector.description.detector is not None
        pools_activity = detector.description.pools_activity_of(
            separator.description.separator if separator else None
        )
        if is_cut(clips.data) or pools_activity:
            # These are decoded from their audio, as `detect` does it.
            given = {"audio": _audio_key(clips), "tables": tables_digest(as_scored(clips.data))}
            name, stores = (
                key("RecordingScores", **given, detector=detector, separator=separator),
                [],
            )
        else:
            inputs = self.detector_inputs(clips, detector.description.detector, separator)
            name, stores = key("Scores", given=inputs.key, detector=detector), inputs.steps
        arguments = {"model": detector.path, "separator": separator and separator.path}
        where = 8 if "tuning" in clips.data.info.uses else 9, "decode", "scores", name, clips
        models = [detector, separator]
        return self._store(*where, arguments | {"dump": self.root}, stores, models)

    def scored(
        self, clips: ClipSet, detector: TrainedModel, separator: TrainedModel | None
    ) -> ScoredSet:
        return self.open_scores(self.scores(clips, detector, separator), clips, detector)

    def open_scores(self, scores: Step, clips: ClipSet, detector: TrainedModel) -> ScoredSet:
        store, model = Store(scores.result()), detector.description
        join = partial(join_recordings, store.names) if is_cut(clips.data) else list
        assert model.detector is not None
        frame_seconds = model.detector.frame_seconds(model.sample_rate)
        return ScoredSet(store, clips.data, model.classes, frame_seconds, join)

    def _from_stems(self, command: str, kind: str, clips: ClipSet, model: TrainedModel) -> Step:
        name = key(kind, audio=_audio_key(clips), model=model)
        return self._store(9, command, kind, name, clips, {"model": model.path}, [], [model])

    def _store(
        self,
        stage: int,
        command: str,
        kind: str,
        key: str,
        clips: ClipSet,
        arguments: dict[str, Any],
        stores: Sequence[Step] = (),
        models: Sequence[TrainedModel | None] = (),
        probe: Callable[[], Figures] | None = None,
    ) -> Step:
        needs = [*stores, *(model.step for model in models if model and model.step)]
        provenance = partial(self.provenance, [clips], models, probe)
        arguments = {"set": clips.folder} | arguments
        place = self.root / kind, clips.name, key
        return Step(stage, command, arguments, *place, needs, provenance, [clips])


def _audio_key(clips: ClipSet) -> str:
    data = key(
        "SetReference",
        tables=clips.tables_digest,
        audio=clips.audio_signature,
        channel=clips.corpus.channel,
    )
    return key("Audio", data=data, sample_rate=clips.corpus.sample_rate, samples=clips.samples)


def _shape(clips: ClipSet) -> dict[str, Any]:
    return clips.corpus.model_dump(include={"sample_rate", "clip_seconds"})
