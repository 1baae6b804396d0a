#!/bin/sh
# A reviewed design decision, in Chinese: two points of view, a critique of each, and one decision.
# Arguments go to `assay solve`. Give --model twice, and each model criticises the other.
assay solve "我们是五人团队，订单系统每天处理两万单。应该继续用单体架构，还是拆成微服务？" \
  --strategy "reflection:angles=运维工程师|产品负责人" --criteria "运维成本低，三个月内可以完成" \
  -v "$@"
