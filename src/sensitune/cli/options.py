"""The options that commands share. Defaults and rules belong to the settings, so None means "not given"."""

from pathlib import Path
from typing import Annotated, Any

import typer

DATA, SEARCH, CURVE, STATISTICS, RUNNING = (
    "Data",
    "Hyperparameters",
    "Learning curve",
    "Statistics",
    "Running",
)


def _option(panel: str, text: str, *names: str, value: str | None = None, default: Any = False) -> Any:
    shown = default and str(default)
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=value, show_default=shown)


Train = Annotated[Path, typer.Argument(metavar="TRAIN", help="The labelled file or folder.")]
TrainFiles = Annotated[
    list[Path],
    typer.Argument(metavar="TRAIN", help="The labelled file or folder. With --after, one or more."),
]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder to write or to resume.")]
ReportFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write here, not over the run's report.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings in TOML. Options override them.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]

Test = Annotated[Path | None, _option(DATA, "The test set.", value="FILE", default="a held-out 20%")]
After = Annotated[
    Path | None, _option(DATA, "The last labelling round, to add these labels to.", value="RUN")
]
Label = Annotated[str | None, _option(DATA, "The column to predict.", value="COLUMN")]
Text = Annotated[str | None, _option(DATA, "The column of text, to be used alone.", value="COLUMN")]
Task = Annotated[
    str | None, _option(DATA, "classification, multilabel, regression or extraction.", value="TYPE")
]
Group = Annotated[str | None, _option(DATA, "Keep each group on one side of every split.", value="COLUMN")]
Time = Annotated[
    str | None, _option(DATA, "Never score on rows older than the training rows.", value="COLUMN")
]
Ignore = Annotated[list[str] | None, _option(DATA, "Leave a column out. Repeatable.", value="COLUMN")]
Category = Annotated[list[str] | None, _option(DATA, "A column of categories. Repeatable.", value="COLUMN")]
Number = Annotated[list[str] | None, _option(DATA, "A column of amounts. Repeatable.", value="COLUMN")]
LabelNames = Annotated[
    str | None, _option(DATA, "The names of the labels or tags numbered 0, 1 and so on.", value="A,B")
]
Encoding = Annotated[
    str | None, _option(DATA, "Of text that is not UTF-8, such as cp1250.", value="NAME", default="a guess")
]
Sheet = Annotated[str | None, _option(DATA, "The sheet of a workbook.", value="NAME")]

Model = Annotated[str | None, _option(SEARCH, "Your own estimator or extractor.", value="MODULE:NAME")]
Family = Annotated[
    str | None,
    _option(
        SEARCH, "linear, characters, embeddings or boosting.", value="NAME[,NAME]", default="all that suit"
    ),
]
Encoder = Annotated[
    str | None, _option(SEARCH, "The pretrained encoder: a hub name or a folder.", value="NAME")
]
Search = Annotated[str | None, _option(SEARCH, "grid, random or adaptive.", value="STRATEGY")]
Param = Annotated[
    list[str] | None,
    _option(
        SEARCH,
        "Values to try; one value fixes the setting. Or a range: uniform:LOW:HIGH, loguniform:LOW:HIGH, "
        "int:LOW:HIGH, logint:LOW:HIGH, multiplied_range:LOW:HIGH:FACTOR. Repeatable.",
        value="NAME=V1,V2",
    ),
]
NIter = Annotated[int | None, _option(SEARCH, "Draw this many candidates at random.", value="N")]
MaxFits = Annotated[int | None, _option(SEARCH, "Search adaptively, with this many fits at most.", value="N")]
Folds = Annotated[int | None, _option(SEARCH, "Folds of the cross-validation.", value="N", default=5)]
BalanceWeights = Annotated[
    bool | None,
    _option(SEARCH, "Weigh each class equally in training.", "--balance-weights/--no-balance-weights"),
]
EarlyStopping = Annotated[
    int | None,
    _option(SEARCH, "Stop your boosting --model after this many rounds without gain.", value="ROUNDS"),
]

Experiments = Annotated[
    int | None, _option(CURVE, "Random orders of the training data.", value="N", default=5)
]
Steps = Annotated[int | None, _option(CURVE, "Steps down from the full set.", value="N", default=10)]
AnalysisRatio = Annotated[
    float | None,
    _option(CURVE, "The share of the data that the steps take away.", value="SHARE", default=0.1),
]
Add = Annotated[int | None, _option(CURVE, "Forecast the score with this many more labels.", value="N")]
# As text, so that the settings can say how to write them.
Target = Annotated[str | None, _option(CURVE, "Forecast the labels needed for this score.", value="SCORE")]
LabelCost = Annotated[str | None, _option(CURVE, "The price of one label.", value="PRICE")]
Budget = Annotated[
    str | None,
    _option(CURVE, "What you can spend: in money with --label-cost, else in labels.", value="AMOUNT"),
]
Currency = Annotated[str | None, _option(CURVE, "What prices are in, such as $ or EUR.", value="TEXT")]
Worthwhile = Annotated[
    str | None, _option(CURVE, "The smallest gain that counts as help.", value="GAIN", default="one point")
]

Metric = Annotated[
    str | None,
    _option(
        STATISTICS,
        "A scikit-learn name, or module:function.",
        value="NAME",
        default="f1_macro, r2 or f1_micro",
    ),
]
Positive = Annotated[
    str | None, _option(STATISTICS, "The class that f1 and its like are about.", value="LABEL")
]
Confidence = Annotated[float | None, _option(STATISTICS, "Of the intervals.", value="LEVEL", default=0.95)]
Precision = Annotated[
    float | None, _option(STATISTICS, "Find what needs no check at this precision.", value="SHARE")
]
BootstrapIterations = Annotated[int | None, _option(STATISTICS, "Resamples.", value="N", default=1000)]
BootstrapRatio = Annotated[
    float | None, _option(STATISTICS, "The share of the test set in a batch.", value="SHARE", default=0.1)
]
Examples = Annotated[
    bool | None, _option(STATISTICS, "Show documents in the report.", "--examples/--no-examples")
]

Seed = Annotated[int | None, _option(RUNNING, "Fixes every random choice.", value="N", default="0")]
Jobs = Annotated[int | None, _option(RUNNING, "Fits at once.", value="N", default="every usable core")]
MaxFields = Annotated[
    int | None, _option(RUNNING, "Fields in training at once.", value="N", default="--jobs")
]
Cluster = Annotated[str | None, _option(RUNNING, "A Dask scheduler to fit on.", value="ADDRESS")]
TimeBudget = Annotated[float | None, _option(RUNNING, "Stop, and report what is complete.", value="SECONDS")]
FitTimeout = Annotated[float | None, _option(RUNNING, "Fail any fit that takes longer.", value="SECONDS")]
KeepModels = Annotated[
    str | None, _option(RUNNING, "all, first (experiment), final or none.", value="WHICH", default="all")
]
Name = Annotated[str | None, _option(RUNNING, "The run's name in `compare`.", value="TEXT")]
Note = Annotated[str | None, _option(RUNNING, "What you were trying.", value="TEXT")]
DryRun = Annotated[bool, _option(RUNNING, "Count the fits, and estimate time and disk.", "--dry-run")]


def given(context: typer.Context, *others: str) -> dict[str, Any]:
    """The options that the user typed, by their settings' names, apart from `others`."""
    typed = {name: value for name, value in context.params.items() if value not in (None, (), [])}
    return {name: value for name, value in typed.items() if name not in others}
