"""The demo format of Auto-CoT (Zhang et al. 2022), which the paper's code and `--demos` both read."""

from __future__ import annotations

from stepdial.errors import BadInput
from stepdial.files import as_json
from sweeps.runs.shipping import Shipment


def auto_cot_demos(shipment: Shipment) -> str:
    """The rationales get no "Let's think step by step.", as the measured ones had none."""
    if not shipment.demos or not all(demo["steps"] for demo in shipment.demos):
        raise BadInput(f"There are no worked demos in {shipment.row.title}, so it has no Auto-CoT file.")
    demos = [
        {
            "question": f"Q: {demo['question']}\nA:",
            "rationale": "\n".join(step["text"] for step in demo["steps"]),
            "pred_ans": demo["answer"],
            "gold_ans": demo["answer"],
        }
        for demo in shipment.demos
    ]
    return as_json({"demo": demos})
