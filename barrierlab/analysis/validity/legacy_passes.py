"""Gives the VUIDs of the Vulkan 1.0 render pass calls, from those of their successors."""

NO_ATTACHMENT_LAYOUT = "layout-not-for-attachment"
_RENUMBERED = {
    "attachment-03051": "attachment-00834",
    "framebuffer-02533": "framebuffer-02532",
    "framebuffer-09046": "framebuffer-09045",
    "format-06247": "format-03292",
    "format-06248": "format-03293",
    "format-06249": "format-06242",
    "format-06250": "format-06243",
    "pNext-06704": "format-06700",
    "pAttachments-02522": "pAttachments-00836",
    "pAttachments-02523": "pAttachments-02511",
    "layout-02528": "layout-02519",
    "multisampledRenderToSingleSampled-06872": "pDepthStencilAttachment-01418",
    "externalFormatResolve-09338": "pResolveAttachments-00848",
    "pResolveAttachments-03067": "pResolveAttachments-00849",
    "externalFormatResolve-09339": "pResolveAttachments-00850",
    "pColorAttachments-02898": "pColorAttachments-02648",
    "pResolveAttachments-09343": "pResolveAttachments-02649",
    "pDepthStencilAttachment-02900": "pDepthStencilAttachment-02650",
    "srcSubpass-02526": "pDependencies-06866",
    "dstSubpass-02527": "pDependencies-06867",
    "pDependencies-03054": "pDependencies-00837",
    "pDependencies-03055": "pDependencies-00838",
    "srcAccessMask-03088": "srcAccessMask-00868",
    "dstAccessMask-03089": "dstAccessMask-00869",
    "srcSubpass-03084": "srcSubpass-00864",
    "srcSubpass-03085": "srcSubpass-00865",
    "srcSubpass-06810": "srcSubpass-06809",
    "srcSubpass-02245": "srcSubpass-02243",
    "None-03102": "None-00909",
    "None-03103": "None-00910",
    "None-06171": "None-06170",
    "initialLayout-03094": "initialLayout-00895",
    "initialLayout-03096": "initialLayout-01758",
    "initialLayout-03097": "initialLayout-00897",
    "initialLayout-03098": "initialLayout-00898",
    "initialLayout-03099": "initialLayout-00899",
    "initialLayout-03100": "initialLayout-00900",
    "initialLayout-02844": "initialLayout-02842",
    "initialLayout-07003": "initialLayout-07001",
    "initialLayout-09538": "initialLayout-09537",
    "viewMask-03058": "pNext-02513",
    "viewMask-03059": "pNext-02514",
    "dependencyFlags-03090": "dependencyFlags-02520",
    "dependencyFlags-03091": "dependencyFlags-02521",
    "pPreserveAttachments-03074": "pPreserveAttachments-00854",
}
# Those that another structure states.
_MOVED = {
    "pDependencies-03060": "VkSubpassDependency-srcSubpass-00872",
    "viewOffset-02530": "VkRenderPassCreateInfo-pNext-01930",
    "dependencyFlags-03092": "VkRenderPassCreateInfo-pNext-02512",
    "attachment-06244": NO_ATTACHMENT_LAYOUT,
}


def legacy_rule(rule: str) -> str:
    scope, _, rest = rule.partition("-")
    return _MOVED.get(rest) or f"{scope.removesuffix('2')}-{_RENUMBERED.get(rest, rest)}"
