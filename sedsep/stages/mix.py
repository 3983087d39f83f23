"""Stage 2: mix and render soundscapes, and pair them into separation tasks."""

from pathlib import Path

from sedsep.corpora.datadir import DataSet, Family
from sedsep.corpora.mixed import MixedSet
from sedsep.corpora.prepared import Mixed, save_sets, save_soundbank, soundbank_table
from sedsep.recipe.corpus import corpus_provider
from sedsep.recipe.prepare import report_sets
from sedsep.recipe.run import Run
from sedsep.recipe.variants import families, read_variants
from sedsep.work.dispatch import locked
from sedsep.work.mixing import JamsRendering, Mixing


def mix(run: Run) -> None:
    with locked(run.data):
        corpus = run.corpus
    wanted = families(read_variants(run, corpus.origin == "full"))
    provider = corpus_provider(run, corpus.origin, corpus.soundbank)
    if renders := tuple(provider.pending_renders()):
        run.on_cpus([JamsRendering(root=run.data / "local", name="scaper", renders=renders)])
    made = provider.rendered_sets()
    if corpus.origin == "soundbank":
        configs = {
            name: config
            for name, config in run.recipe.mixed_sets.items()
            if config and _is_wanted(config, run, wanted)
        }
        made += _mix(run, configs, soundbank_table(run.data, corpus.contents), corpus.contents)
    if remixes := provider.remixes():
        made += _mix(run, remixes[0], *save_soundbank(remixes[1], run.data))
    if "paired" in wanted:
        read = {name: DataSet.load(run.data / name) for name in corpus.sets}
        made += provider.paired_sets(list((read | {each.name: each for each in made}).values()))
    with locked(run.data):
        # Other options may have called for other sets of the same corpus, which stay valid.
        before = Mixed.read(run.data)
        kept = before.sets if before and before.made_from == run.mixing_digest else {}
        if not kept:
            Mixed.path(run.data).unlink(missing_ok=True)
        sets = kept | save_sets(made, run.data)
        Mixed(made_from=run.mixing_digest, sets=dict(sorted(sets.items()))).write(run.data)
    report_sets(made, run.data)


def _is_wanted(config: MixedSet, run: Run, wanted: set[Family]) -> bool:
    if config.family is None:
        return "detection" in run.recipe.tasks
    return config.family in wanted or (config.family == "dry" and "paired" in wanted)


def _mix(run: Run, configs: dict[str, MixedSet], table: Path, sounds: str) -> list[DataSet]:
    works = [
        Mixing(
            root=run.data / "local",
            name=name,
            set_name=name,
            soundbank=table,
            sounds=sounds,
            config=config,
            sample_rate=run.corpus.sample_rate,
            clip_seconds=run.corpus.clip_seconds,
            seed=run.recipe.seed,
        )
        for name, config in configs.items()
    ]
    # Planning first finds what is wrong with a soundbank before any job is submitted.
    sets = [work.plan()[0] for work in works]
    run.on_cpus(works)
    return sets
