@0xc5a1b7d3e9f24681;

# The protocol between Troupe's actors. docs/protocol.md tells how it is carried between processes.
#
# Messages between two actors arrive in order until their connection breaks, and then both are told.
# Nothing is resent. Whatever goes wrong, the chief starts a new generation: it fences the ps, reads
# from them how far each lane has got, and assigns the lanes afresh. A message of another generation
# is ignored, so a task that was given up for dead can do no harm.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("troupe::wire");

const version :UInt32 = 2;
# Checked on connecting. Raise it with any change that an older task would misread.

struct Hello {
  # Both ends send one, then prove that they hold the job's credentials.
  fromRole @0 :UInt32;
  fromIndex @1 :UInt32;
  fromPart @2 :UInt32;
  toRole @3 :UInt32;  # In the answer, `from` is the task that was really reached.
  toIndex @4 :UInt32;
  toPart @5 :UInt32;
  jobFingerprint @6 :UInt64;
  nonceLow @7 :UInt64;
  nonceHigh @8 :UInt64;
  wantsTls @9 :Bool;
}

struct Message {
  union {
    # Between a member's agent and the chief. The agent passes all others through.
    join @0 :Join;
    welcome @1 :UInt64;    # The session that was joined.
    heartbeat @2 :Heartbeat;
    unknown @3 :UInt64;    # The chief does not know this session: join again.
    leaving @4 :Void;      # Told to stop: the task waits until its work is saved.
    failed @5 :Ending;     # A lasting fault, which ends the job.
    dismiss @6 :Ending;
    goodbye @7 :Void;

    # Between the chief and a ps.
    fence @8 :UInt64;  # The new generation; answered with `psState`.
    setup @9 :Setup;   # The same, after loading the variables anew.
    psState @10 :PsState;
    save @11 :Save;    # Answered with `saving` at once, and `saved` later.
    saving @12 :Saving;
    saved @13 :Saved;
    load @14 :PsLoad;

    # Between the chief and a worker.
    assign @15 :Assign;
    grant @16 :Grant;
    progress @17 :Progress;
    stalled @18 :Stalled;

    # To and from a ps. Each of the first three is answered with `values`.
    pull @19 :Pull;
    push @20 :Push;
    store @21 :Store;
    values @22 :Values;

    # Within a group of workers.
    ready @23 :UInt64;  # A follower's segments are set up for this generation.
    run @24 :Run;
    flow @25 :Flow;
    computed @26 :Computed;
    release @27 :Release;
    done @28 :Done;

    # With evaluators and custom actors.
    evaluateNow @29 :Bool;  # Whether it is the last; answered with `evaluated`.
    evaluated @30 :Bool;
    directory @31 :Directory;
    event @32 :Event;
    stopJob @33 :Text;  # The reason.
    custom @34 :Custom;  # Between custom actors, by way of the chief.
    settle @35 :Void;    # The job is about to end; answered in kind once no pull is under way.
  }
}

struct Task {
  role @0 :UInt32;
  index @1 :UInt32;
  address @2 :Text;
}

struct Join {
  session @0 :UInt64;  # New after each loss of contact.
  address @1 :Text;
}

struct Heartbeat {
  session @0 :UInt64;
  waitingFor @1 :Text;  # In the chief's echo: what holds the job up, if anything.
}

struct Ending {
  exitCode @0 :UInt8;
  reason @1 :Text;
}

struct Lane {
  # A position in the input; see model/input/lane.hpp.
  stream @0 :UInt64;
  streams @1 :UInt64;
  stride @2 :UInt64;
  nextBatch @3 :UInt64;
  epoch @4 :UInt64;
  chunk @5 :UInt64;
  block @6 :UInt64;
  row @7 :UInt64;
  batch @8 :UInt64;
  examples @9 :UInt64;
  skippedRows @10 :UInt64;
  checksum @11 :UInt64;
  checkedEpoch @12 :UInt64;
  checkedChunk @13 :UInt64;
  checkedBlock @14 :UInt64;
}

struct LaneState {
  number @0 :UInt32;
  count @1 :UInt64;  # Its batches that are wholly applied, since the setup.
  position @2 :Lane;  # After those.
  partial @3 :Bool;   # Some variables have had the next batch too.
}

struct Setup {
  generation @0 :UInt64;
  lineage @1 :UInt64;   # Ps with the same lineage hold parts of one model.
  recipe @2 :Text;      # See model/recipe.hpp.
  checkpoint @3 :Text;  # A folder in model_dir; empty for a fresh or warm start.
  step @4 :UInt64;
  lanes @5 :List(Lane);
  psIndex @6 :UInt32;
  psCount @7 :UInt32;
}

struct PsState {
  generation @0 :UInt64;
  lineage @1 :UInt64;  # 0 if it holds nothing.
  baseStep @2 :UInt64;
  lanes @3 :List(LaneState);
  holdsNothing @4 :Bool;  # The model is too small to reach this ps, so its lanes say nothing.
  corruption @5 :Text;    # Why the checkpoint could not be loaded.
  psIndex @6 :UInt32;
  psCount @7 :UInt32;
  load @8 :PsLoad;
}

struct Save {
  id @0 :UInt64;
  folder @1 :Text;
}

struct Saving {
  id @0 :UInt64;
  state @1 :PsState;
}

struct Saved {
  id @0 :UInt64;
  bytes @1 :UInt64;
  checksum @2 :UInt32;
  error @3 :Text;
}

struct PsLoad {
  # Totals since the task started.
  busySeconds @0 :Float64;
  bytesHeld @1 :UInt64;
  bytesMoved @2 :UInt64;
  pushes @3 :UInt64;
  staleness @4 :UInt64;  # Summed over the pushes.
}

struct Assign {
  generation @0 :UInt64;
  recipe @1 :Text;  # Only in a session's first.
  ps @2 :List(Task);
  group @3 :List(Task);  # The first leads. Empty for a worker that must idle.
  baseStep @4 :UInt64;
  lanes @5 :List(LaneState);
  overlap @6 :Bool;      # Whether table rows may be fetched a step early.
  summarizes @7 :Bool;   # Whether this group writes the layers' summaries.
}

struct Grant {
  generation @0 :UInt64;
  steps @1 :UInt64;  # In all, in this generation.
}

struct Progress {
  generation @0 :UInt64;
  steps @1 :UInt64;     # In all, in this generation.
  examples @2 :UInt64;  # The same.
  wants @3 :UInt64;     # The steps that it makes in about a tenth of a second.
  openLanes @4 :UInt32;
  losses @5 :List(Loss);
  lastLoss @6 :Float64;
  summaries @7 :Data;
  # Seconds, and the batches that they went into, since the last Progress.
  inputSeconds @8 :Float64;
  computeSeconds @9 :Float64;
  psSeconds @10 :Float64;
  othersSeconds @11 :Float64;
  batches @12 :UInt64;
  globalStep @13 :UInt64;  # Of the last loss, and of the summaries.

  struct Loss {
    step @0 :UInt64;
    value @1 :Float64;
  }
}

struct Stalled {
  generation @0 :UInt64;
  reason @1 :Text;
}

struct Ticket {
  # Names one try at one batch, and comes back in the answers.
  generation @0 :UInt64;
  number @1 :UInt64;
}

struct Tensor {
  id @0 :UInt32;  # A slice of a variable, or a node of the graph.
  data @1 :Data;  # Little-endian float32 in row order; empty for a frozen slice.
  bf16 @2 :Bool;  # Or the upper half of each.
}

struct Rows {
  counts @0 :List(UInt32);  # One for each table.
  ids @1 :Data;             # UInt64, table after table.
  gradients @2 :Data;
}

struct Pull {
  ticket @0 :Ticket;
  count @1 :UInt64;  # In sync mode: wait until so many steps are applied, and answer as of then.
  slices @2 :List(UInt32);
  rows @3 :Rows;
  latest @4 :Bool;   # Ignore the generation and the count, and answer in float32.
}

struct Batch {
  lane @0 :UInt32;
  count @1 :UInt64;  # Each variable takes each count of each lane once, and in order.
  rows @2 :UInt32;   # A sync step weighs its batches by this. A step with none ends the data.
  after @3 :Lane;
  wantsValues @4 :Bool;  # False for all but a worker's last lane in a sync step: no answer comes.
}

struct Push {
  ticket @0 :Ticket;
  batch @1 :Batch;
  basedOn @2 :UInt64;  # The `version` of the values that went into it.
  scale @3 :Float32;
  slices @4 :List(Tensor);
  rows @5 :Rows;
}

struct Store {
  # From a custom actor, outside the count of steps.
  ticket @0 :Ticket;
  slices @1 :List(Tensor);
  asGradient @2 :Bool;  # Otherwise the new values.
}

enum Verdict {
  applied @0;
  exhausted @1;  # Sync: no lane had rows.
  behind @2;     # Sync: a backup has done this step and more; go on from the one before `version`.
  stale @3;      # Async: too old; compute it again.
}

struct Values {
  ticket @0 :Ticket;
  verdict @1 :Verdict;
  version @2 :UInt64;  # Updates since the setup.
  slices @3 :List(Tensor);
  rows @4 :Data;
  heldSeconds @5 :Float32;  # How long it waited for other lanes.
  answersPush @6 :Bool;
}

struct Run {
  ticket @0 :Ticket;
  batch @1 :Batch;
  key @2 :UInt64;  # For dropout.
  sources @3 :List(Tensor);
  summarize @4 :Bool;
}

struct Flow {
  ticket @0 :Ticket;
  microBatch @1 :UInt32;
  backward @2 :Bool;
  tensors @3 :List(Tensor);
}

struct Computed {
  # Sent before the push, if the leader needs anything from it.
  ticket @0 :Ticket;
  sourceGradients @1 :List(Tensor);
  squaredNorm @2 :Float64;
}

struct Release {
  # Under `clip_norm`, a segment pushes only once it has this.
  ticket @0 :Ticket;
  scale @1 :Float32;
}

struct Done {
  ticket @0 :Ticket;
  verdict @1 :Verdict;
  version @2 :UInt64;
  loss @3 :Float64;
  computeSeconds @4 :Float32;
  heldSeconds @5 :Float32;
  summaries @6 :Data;
}

struct Directory {
  recipe @0 :Text;
  ps @1 :List(Task);
  tasks @2 :List(Task);
}

struct Event {
  step @0 :UInt64;
  union {
    loss @1 :Float64;
    checkpoint @2 :Text;
    evaluation :group {
      set @3 :Text;
      names @4 :List(Text);
      numbers @5 :List(Float64);
    }
  }
}

struct Custom {
  typeId @0 :UInt64;
  body @1 :AnyPointer;
  from @2 :Task;
  to @3 :Task;
}
