"""The work that turns prepared sets into what networks read."""

from pathlib import Path

from sedsep.corpora.prepared import soundbank_table
from sedsep.detection.config import DetectorConfig
from sedsep.files import signature
from sedsep.recipe.sets import PreparedSets
from sedsep.training.fresh import FreshConfig
from sedsep.work.detecting import Inputs, SoundbankTable
from sedsep.work.embedding import Embeddings, FetchedEncoder, SourceEmbeddings
from sedsep.work.separating import SourceFeatures, Sources, TrainedSeparator
from sedsep.work.stores import Features, Waveforms


class PlannedStores(PreparedSets):
    def waveforms(self, name: str) -> Waveforms:
        return Waveforms(root=self.run.dump / "waveforms", name=name, audio=self.audio[name])

    def inputs(
        self, name: str, config: DetectorConfig, separator: TrainedSeparator | None
    ) -> Inputs:
        dump, audio = self.run.dump, self.audio[name]
        mixtures = Features(root=dump / "features", name=name, audio=audio, config=config.features)
        if separator is None:
            return Inputs(mixtures=mixtures, embeddings=self._embeddings(name, config, None))
        sources = Sources(root=dump / "sources", name=name, audio=audio, separator=separator)
        root = dump / "source_features"
        return Inputs(
            mixtures=mixtures,
            sources=SourceFeatures(root=root, name=name, sources=sources, config=config.features),
            embeddings=self._embeddings(name, config, sources),
        )

    def soundbank(self, fresh: FreshConfig | None) -> SoundbankTable | None:
        if not (fresh and self.corpus.origin == "soundbank"):
            return None
        contents = self.corpus.contents
        return SoundbankTable(path=soundbank_table(self.run.data, contents), contents=contents)

    def _embeddings(
        self, name: str, config: DetectorConfig, sources: Sources | None
    ) -> Embeddings | None:
        if not config.pretrained:
            return None
        plain = Embeddings(
            root=self.run.dump / "embeddings",
            name=name,
            audio=self.audio[name],
            encoder=self._encoder(config.pretrained.model),
            frames=config.frames(self.audio[name].samples),
        )
        return SourceEmbeddings(**dict(plain), sources=sources) if sources else plain

    def _encoder(self, model: str) -> FetchedEncoder:
        root, folder = self.run.dump / "pretrained", self.run.recipe_dir / Path(model).expanduser()
        if not folder.is_dir():
            return FetchedEncoder(root=root, name="encoder", model=model)
        contents = signature(path for path in sorted(folder.iterdir()) if path.is_file())
        return FetchedEncoder(root=root, name="encoder", local=folder, contents=contents)
