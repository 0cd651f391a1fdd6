//! The rest of what WebGPU says of a device, which is the same wherever opkiln runs.

use super::scope::Scope;
use crate::ir::Expr;

/// Features that wgpu lacks, or that no kernel can use.
const ABSENT_FEATURES: &str = "subgroup-size-control subgroups-f16 timestamp-query float32-filterable \
    indirect-first-instance chromium-experimental-timestamp-query-inside-passes";
/// WebGPU's defaults for limits that kernels never come near.
const STEADY_LIMITS: [(&str, i64); 6] = [
    ("maxBindGroups", 4),
    ("maxBindingsPerBindGroup", 1000),
    ("maxUniformBuffersPerShaderStage", 12),
    ("maxDynamicUniformBuffersPerPipelineLayout", 8),
    ("maxDynamicStorageBuffersPerPipelineLayout", 4),
    ("minUniformBufferOffsetAlignment", 256),
];
/// The defaults of those that shape a kernel. Every device has at least these.
const KERNEL_LIMITS: [(&str, i64); 7] = [
    ("maxStorageBuffersPerShaderStage", 8),
    ("maxComputeWorkgroupStorageSize", 16384),
    ("maxComputeInvocationsPerWorkgroup", 256),
    ("maxComputeWorkgroupSizeX", 256),
    ("maxComputeWorkgroupSizeY", 256),
    ("maxComputeWorkgroupSizeZ", 64),
    ("maxComputeWorkgroupsPerDimension", 65535),
];

/// With `default_limits`, the op sees those in place of the device's own, so its templates can compute with them.
pub(super) fn define(scope: &mut Scope<'_>, default_limits: bool) {
    for name in ABSENT_FEATURES.split(' ') {
        scope.define(format!("device.features.{name}"), Expr::bool(false));
    }
    for (name, value) in STEADY_LIMITS.iter().chain(KERNEL_LIMITS.iter().filter(|_| default_limits)) {
        scope.define(format!("device.limits.{name}"), Expr::int(*value));
    }
    // As in a browser that keeps them to itself.
    for name in ["architecture", "device", "description"] {
        scope.define(format!("device.adapterInfo.{name}"), Expr::text(""));
    }
}
