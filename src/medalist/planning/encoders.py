"""The pretrained encoders that a plan needs, and the plan that is left when they cannot be had."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from medalist.decision import Decision
from medalist.diagnostics.finding import Finding
from medalist.errors import InputError
from medalist.planning.plan import Plan
from medalist.training.pretrained import hub
from medalist.training.pretrained.choice import decision_on
from medalist.training.recipe import Situation


def encoder_decisions(plan: Plan, situation: Situation) -> list[Decision]:
    named = {encoder.name: encoder for encoder in situation.pretrained.named}
    return [decision_on(named.get(name) or hub.describe(name), name in named) for name in plan.encoder_names]


def plan_within_reach(
    planner: Callable[[Situation], Plan], situation: Situation, is_stored: Callable[[str], bool], built: dict[str, str]
) -> tuple[Plan, list[Finding]]:
    """Plans again without each encoder that is neither on this machine nor to be had from the hub.

    `built` are the encoders of the views that an earlier call made, which keep them whatever the budget is now.
    """

    def planned(situation: Situation) -> Plan:
        plan = planner(situation)
        return replace(plan, needs=replace(plan.needs, encoders=plan.needs.encoders | built))

    missing: list[str] = []
    plan = planned(situation)
    # After one failure, the hub is not waited for again.
    while lacking := [
        name
        for name in plan.encoder_names
        if not (is_stored(name) or hub.at_hand(name) or (not missing and hub.offers(name)))
    ]:
        if not set(lacking).isdisjoint([*missing, *(encoder.name for encoder in situation.pretrained.named)]):
            raise InputError(_out_of_reach(lacking) + " Connect to it, or give --pretrained a folder.")
        missing += lacking
        allowed = structs.replace(situation.pretrained, out_of_reach=frozenset(missing))
        try:
            plan = planned(structs.replace(situation, pretrained=allowed))
        except InputError as error:
            raise InputError(f"{_out_of_reach(missing)} {error}") from error
    advice = "Run it again with a network, or give --pretrained a folder that holds the model."
    findings = [Finding("offline", f"{_out_of_reach(missing)} The run went on without.", advice)] if missing else []
    return plan, findings + [
        Finding("unused", f"{each.name} reads {each.reads}, and no model here does.", "Check what --pretrained names.")
        for each in situation.pretrained.named
        if each.name not in plan.encoder_names
    ]


def _out_of_reach(names: list[str]) -> str:
    return f"The pretrained {', '.join(names)} could not be fetched, as the Hugging Face hub is out of reach."
