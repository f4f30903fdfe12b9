"""Where syncval lets a dependency cover more than the spec does, each with the edit that says as much."""

from barrierlab.analysis.syncval import quirks
from barrierlab.analysis.syncval.pairing import Edit
from barrierlab.analysis.syncval.reason import Reason

WIDENINGS: dict[Reason, Edit] = {
    Reason(
        "view-local", "Syncval lets a view-local dependency cover every view."
    ): quirks.without_view_locality,
    Reason(
        "by-region", "Syncval lets a dependency by region cover the whole framebuffer."
    ): quirks.without_regions,
    Reason(
        "all-graphics", "Syncval reads ALL_GRAPHICS as every stage that a graphics queue has, transfers too."
    ): quirks.graphics_as_all,
    Reason(
        "indirect-chain", "Syncval chains a destination of DRAW_INDIRECT with any transfer stage as a source."
    ): quirks.transfers_after_indirect,
    Reason(
        "host-stage-chain", "Syncval chains two barriers through HOST, in which no command on a queue runs."
    ): quirks.host_as_a_dependency,
    Reason(
        "host-wait-stage",
        "Syncval assumes that a host wait for a timeline value covers all stages, whichever the signal "
        "names.",
    ): quirks.host_waiting_for_all,
    Reason(
        "ignored-stages",
        "Syncval heeds the destination stages of a release and the source stages of an acquire, which the "
        "spec ignores.",
    ): quirks.with_all_transfer_stages,
    Reason(
        "implicit-dependency",
        "Syncval gives a subpass its implicit external dependencies even where the spec does not, as no "
        "attachment has an automatic layout transition.",
    ): quirks.with_implicit_dependencies,
}
