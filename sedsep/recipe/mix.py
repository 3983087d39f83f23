"""Stage 2: mix and render soundscapes, and pair them into separation tasks."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from sedsep.checksums import Checksums
from sedsep.config import load_config
from sedsep.corpora.check import report_sets
from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.datadir import DataSet, Family
from sedsep.corpora.mixed import MixedSet, plan_set, render_clips
from sedsep.corpora.prepared import (
    Mixed,
    save_sets,
    save_soundbank,
    soundbank_table,
    table_for_dynamic_mixing,
    tables_digest,
)
from sedsep.corpora.provider import Render
from sedsep.files import digest, locked, read_json, write_json
from sedsep.progress import progress
from sedsep.provenance import DONE, Provenance
from sedsep.recipe.cache import Step, key
from sedsep.recipe.commands import Job, Jobs, Output, command
from sedsep.recipe.corpus import corpus_provider
from sedsep.recipe.launch import complete
from sedsep.recipe.run import Run
from sedsep.soundscapes.soundbank import read_soundbank, scan_soundbank


@command
def mix(
    config: Annotated[Path | MixedSet, "a YAML file: the set's kind, uses, split and clips"],
    soundbank: Annotated[Path, "a folder of isolated sounds, or stage 1's table of them"],
    sample_rate: Annotated[int, "the sample rate of the clips"],
    clip_seconds: Annotated[float, "the length of the clips"],
    output: Output,
    name: Annotated[str | None, "what the clips' names begin with (default: the output's)"] = None,
    seed: Annotated[int, "the random seed of splitting and mixing"] = 0,
    job: Job = 1,
    jobs: Jobs = 1,
) -> None:
    """Mix one set from a soundbank. The output holds its audio and its tables."""
    settings = load_config(MixedSet, config)
    sounds = scan_soundbank(soundbank, seed) if soundbank.is_dir() else read_soundbank(soundbank)
    output = output.resolve()
    planned, scenes = plan_set(
        name or output.name, settings, sounds, output, sample_rate, clip_seconds, seed
    )
    render_clips(scenes[job - 1 :: jobs], output, settings)
    if job == 1:
        replace(planned, name=output.name).save(output.parent)


@command
def render_jams(
    renders: Annotated[Path, "a JSON list of [jams, audio, foreground, background]"],
    output: Annotated[Path, "unused: the list says where the audio goes"],
    job: Job = 1,
    jobs: Jobs = 1,
) -> None:
    """Render a corpus's official soundscapes."""
    from sedsep.soundscapes import scaper

    for paths in progress(read_json(renders)[job - 1 :: jobs], "Rendering with Scaper"):
        scaper.render_jams(*map(Path, paths))


def soundbank_table_of(given: Path | None, clips: ClipSet, dump: Path) -> Path | None:
    """The table of the sounds for dynamic mixing: of those `given`, or of the set's own corpus."""
    if given:
        return save_soundbank(scan_soundbank(given, 0), dump)[0] if given.is_dir() else given
    return table_for_dynamic_mixing(clips.folder.parent, clips.corpus)


def run_stage(run: Run) -> None:
    from sedsep.recipe.variants import families, read_variants  # The jobs above do without torch.

    with locked(run.data):
        corpus = run.corpus
    variants = read_variants(run, corpus.origin == "full")
    wanted = families(variants)
    provider = corpus_provider(run, corpus.origin, corpus.soundbank)
    if renders := provider.pending_renders():
        _render(run, renders)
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
    mixes_dynamically = any(
        c and c.fresh for each in variants for c in (each.detector, each.separator)
    )
    sounds = provider.training_sounds() if mixes_dynamically else None
    with locked(run.data):
        # Other options may have called for other sets of the same corpus, which stay valid.
        before = Mixed.read(run.data)
        if not before or before.made_from != run.mixing_digest:
            Mixed.path(run.data).unlink(missing_ok=True)
            before = Mixed(made_from=run.mixing_digest)
        sets = dict(sorted((before.sets | save_sets(made, run.data)).items()))
        table = "" if mixes_dynamically else before.training_sounds
        table = table if sounds is None else save_soundbank(sounds, run.data)[1]
        Mixed(made_from=run.mixing_digest, sets=sets, training_sounds=table).write(run.data)
    report_sets(made, run.data)


def _is_wanted(config: MixedSet, run: Run, wanted: set[Family]) -> bool:
    if config.family is None:
        return "detection" in run.recipe.tasks
    return config.family in wanted or (config.family == "dry" and "paired" in wanted)


def _mix(run: Run, configs: dict[str, MixedSet], table: Path, contents: str) -> list[DataSet]:
    sounds, root, steps, sets = read_soundbank(table), run.data / "local", [], []
    checksum = Checksums(run.dump).of(list(sounds["path"]))
    rate, seconds, seed = run.corpus.sample_rate, run.corpus.clip_seconds, run.recipe.seed
    for name, config in configs.items():
        shared = {"config": config, "sample_rate": rate, "clip_seconds": seconds, "seed": seed}
        digested = key("Mixing", sounds=contents, set_name=name, **shared)
        step = Step(2, "mix", shared | {"soundbank": table, "name": name}, root, name, digested)
        # Planning first finds what is wrong with a soundbank before any job is submitted.
        sets.append(plan_set(name, config, sounds, step.folder, rate, seconds, seed)[0])
        inputs = {"the soundbank's audio": checksum, "the list of events": tables_digest(sets[-1])}
        steps.append(replace(step, provenance=partial(Provenance, inputs)))
    complete(run, steps)
    return sets


def _render(run: Run, renders: list[Render]) -> None:
    listed = [list(map(str, render)) for render in renders]
    path = run.exp / "log" / f"renders_{digest(listed)}.json"
    write_json(path, listed)
    step = Step(2, "render-jams", {"renders": path}, run.data / "local", "scaper", digest(listed))
    # The corpus's own files say what is left to do.
    (step.folder / DONE).unlink(missing_ok=True)
    complete(run, [step])
