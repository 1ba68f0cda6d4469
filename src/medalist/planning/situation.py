"""What the planners are told about a run."""

from medalist.competition.options import Options
from medalist.competition.schema import Rows, Schema
from medalist.errors import InputError
from medalist.metrics.task import Task
from medalist.planning.machines import Machine
from medalist.training.pretrained import hub
from medalist.training.pretrained.choice import Pretrained
from medalist.training.recipe import Situation
from medalist.validation.folds import Folds

SAMPLED_ROWS = 500


def allowed_by(options: Options) -> Pretrained:
    if not isinstance(options.pretrained, tuple):
        return Pretrained(options.pretrained)
    named = tuple(map(hub.describe, options.pretrained))
    if len({encoder.reads for encoder in named}) < len(named):
        raise InputError("--pretrained: two of the models read the same kind of data. Name one for each kind.")
    return Pretrained(named=named)


def situation_of(
    schema: Schema, rows: Rows, task: Task, folds: Folds, options: Options, seconds: float, machines: list[Machine]
) -> Situation:
    train_count = len(folds.fold)
    return Situation(
        schema=schema,
        task=task,
        train_count=train_count,
        test_count=len(rows.main) - train_count,
        fold_count=len(folds),
        seconds=seconds,
        cpus=sum(machine.cpus for machine in machines),
        gpus=sum(machine.gpus for machine in machines),
        view_settings=options.views,
        forecast=folds.forecast,
        text_bytes=sum(int(rows.main[name].str.len_bytes().sum()) for name in schema.names("text")),
        sample=rows.main[:train_count].sample(min(train_count, SAMPLED_ROWS), seed=0),
    )
