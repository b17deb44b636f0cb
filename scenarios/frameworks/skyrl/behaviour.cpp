// What SkyRL does, by release. docs/memory.md and docs/time.md have the tables.
#include "scenarios/frameworks/skyrl/behaviour.h"

namespace sim::skyrl {

void behave(const RunningRpc& rpc, Behaviour& behaviour) {
  // Its engines quantise by tensor: see examples/train/text_to_sql/run_skyrl_sql_fp8.sh.
  behaviour.layout.fp8_in_blocks = false;
  behaviour.layout.runs_long_sequences_alone = true;  // See workers/worker_utils.py.
  // See validate_batch_sizes in train/utils/utils.py.
  if (rpc.trains()) behaviour.layout.micro_batch = MicroBatchRule::divides_step;
  // It routes by a hash of the trajectory, which parts a prompt's samples: see inference_servers/utils.py.
  behaviour.engine.routing = Routing::round_robin;
  if (rpc.waits_for_ray()) behaviour.engine.steps.schedules_ahead = false;
  if (is_engine(rpc.execution.backend)) return;

  // See workers/model_wrapper.py and megatron_model_wrapper.py.
  const bool fsdp = rpc.is_on(Backend::fsdp);
  PassBehaviour& pass = behaviour.pass;
  pass.loss = fsdp ? Loss().divide_in_place().entropy_saving(2).fused_cross_entropy()
                   : Loss().upcast().entropy_saving(1).sliced_cross_entropy();
  pass.expandable_segments = rpc.from({0, 3});  // See 4e7fa48.
  pass.overlaps_dp = fsdp;                      // See MegatronDDPConfig in train/config/config.py.
  pass.wraps_embedding_and_head = fsdp;
  pass.stores_16_bits = fsdp && !rpc.is_trained;

  // See distributed/fsdp_utils.py and workers/fsdp/fsdp_worker.py.
  HostBehaviour& host = behaviour.host;
  host.offloaded_weights = host.offloaded_optimizer = {.pinned = 1};
  if (fsdp) host.loading = rpc.shape.tied_embeddings ? WholeModelOn::every_rank : WholeModelOn::first_rank;
}

}  // namespace sim::skyrl
