"""Stage 2: mix and render soundscapes, and pair them into separation tasks."""

import os
from pathlib import Path

from sedsep.corpora import desed, desed_fuss, fuss
from sedsep.corpora.datadir import DataSet, Family, Use
from sedsep.corpora.mixed import MixedSet, scan_fsd_data
from sedsep.corpora.prepared import Mixed, save_sets, soundbank_table
from sedsep.errors import UserError
from sedsep.recipe.prepare import report_sets, save_soundbank
from sedsep.recipe.run import Run
from sedsep.recipe.variants import families, read_variants
from sedsep.work.dispatch import locked
from sedsep.work.mixing import JamsRendering, Mixing

PAIRED_USES: dict[Use, tuple[Use, ...]] = {
    "train": ("train",),
    "validation": ("validation", "test"),
}


def mix(run: Run) -> None:
    with locked(run.data):
        corpus = run.corpus
    wanted = families(read_variants(run, corpus.origin == "full"))
    made: list[DataSet] = []
    if corpus.origin == "soundbank":
        configs = {
            name: config
            for name, config in run.recipe.mixed_sets.items()
            if config and _is_wanted(config, run, wanted)
        }
        made = _mix(run, configs, soundbank_table(run.data, corpus.contents), corpus.contents)
    elif corpus.origin == "full":
        made = _render_official(run) + _remix_fuss(run)
    if "paired" in wanted:
        read = {name: DataSet.load(run.data / name) for name in corpus.sets}
        made += _pair(run, list((read | {each.name: each for each in made}).values()))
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


def _render_official(run: Run) -> list[DataSet]:
    """DESED's synthetic sets, once Scaper has rendered what they lack."""
    if "detection" not in run.recipe.tasks:
        return []
    root, year = run.corpus_root("desed")[0], run.recipe.desed_synthetic
    renders = tuple(desed.pending_renders(root, year))
    if renders:
        run.on_cpus([JamsRendering(root=run.data / "local", name="scaper", renders=renders)])
    sets = desed.read_sets(root, year, run.recipe.desed_strong_real)
    return [each for each in sets if each.name.startswith("synthetic")]


def _remix_fuss(run: Run) -> list[DataSet]:
    if not run.recipe.fuss_remixes:
        return []
    sounds = scan_fsd_data(fuss.find_folder(run.corpus_root("fuss")[0], "fsd_data"))
    return _mix(run, run.recipe.fuss_remixes, *save_soundbank(sounds, run.data))


def _pair(run: Run, sets: list[DataSet]) -> list[DataSet]:
    if run.corpus.origin == "full" and (lists := os.environ.get("DESED_FUSS_LISTS")):
        roots = (run.corpus_root(name)[0] for name in ("desed", "fuss"))
        return desed_fuss.read_lists(run.recipe_dir / Path(lists), *roots)
    paired = []
    for split, uses in PAIRED_USES.items():
        of_split = [each for each in sets if each.name.endswith(f"_{split}")]
        scenes = [
            each for each in of_split if each.info.kind == "strong" and each.stems is not None
        ]
        mixtures = [each for each in of_split if each.info.family == "dry"]
        if not scenes or not mixtures:
            raise UserError(
                "a separator with `data: paired` needs dry mixtures and soundscapes with stems, "
                f"in sets named *_{split}. Of DESED, only `desed_synthetic: 2020` has stems."
            )
        clips, seed = len(mixtures[0].clips), run.recipe.seed
        paired.append(
            desed_fuss.pair_sets(scenes[0], mixtures[0], f"paired_{split}", uses, clips, seed)
        )
    return paired
