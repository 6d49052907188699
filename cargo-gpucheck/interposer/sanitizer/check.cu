// The kernels that `sanitize` puts around the program's work. After a change, run scripts/build-ptx.
//
// They are also plain C, so that the stand-in driver runs these very checks. job.rs, gate.rs and board.rs have the same structs.

typedef unsigned u32;
typedef unsigned long long u64;

// Each is NaN as a float of 16, 32 or 64 bits, and far out of range as an index or a pointer.
#define UNWRITTEN_POISON 0x7ffa7fb5u
#define FREED_POISON 0x7ffd7fd3u
// What the GPU makes of any invalid operation: a float or two halves, and the upper word of a double.
#define NARROW_NAN 0x7fffffffu
#define WIDE_NAN 0xfff80000u

enum { MOST_ITEMS = 12, MOST_COMPARED = 512, MESSAGES = 4096, SAMPLED_RUNS = 32, WORDS_IN_RUN = 32 };
enum { MOST_SNAPSHOTS = 64, SNAPSHOT_RUNS = 16, WORDS_IN_SNAPSHOT_RUN = 8, MOST_LOOKS = 1 << 20, NANOSECONDS_OF_NOTICE = 2000000 };

enum Step {
  SET_CANARIES = 1,
  CHECK_CANARIES = 2,
  POISON_AS_UNWRITTEN = 4,
  POISON_AS_FREED = 8,
  CHECK_FREED = 16,
  COUNT_BEFORE_LAUNCH = 32,
  COUNT_AFTER_LAUNCH = 64,
  COUNT_FOR_COPY = 128,
  // The counts look only at a sample of the words.
  SAMPLE = 256,
  // What the canaries show is not the work of the launch that this job stands beside.
  BLAME_NO_LAUNCH = 512,
  // A copy of some runs of words, from the start on, shows that a launch has written there.
  SNAPSHOT_BEFORE_LAUNCH = 1024,
  SNAPSHOT_AFTER_LAUNCH = 2048,
};

// Those ahead of COUNTED have a tally. A message may be any of them, in the order of the protocol's `Sign`.
enum Sign {
  FRONT_CANARY, BACK_CANARY, FREED_CHANGED, CHANGED, CHANGED_WHOLLY, SPARED = CHANGED_WHOLLY, UNWRITTEN, FREED, NANS,
  COUNTED, SPREAD_NANS = COUNTED, MORE_UNWRITTEN, CHANGED_AT_START, HAS_FREED_POISON
};

typedef struct {
  u64 buffer, start, bytes;
  // Another stream prepares the buffer. It has done so once its progress has reached `ready_at`.
  const volatile u64* progress;
  u64 ready_at;
  // The bytes of canary on each side.
  u32 front, back;
  u32 steps;
  // Where the lane keeps the counts and the snapshots from before the launch.
  unsigned short compared_at, snapshot_at;
} Item;

// The lowest address is kept inverted, so that zeros are an empty tally.
typedef struct { u64 count, inverted_lowest, highest; } Tally;

typedef struct { u64 sequence, position, buffer, sign, count, of, lowest, highest; } Message;

typedef struct { u32 unwritten, freed, nans; } Counts;

// How far a job has got with asking the host whether it is called off.
enum Question { ASKED = 1, ANSWERED = 2, CALLED_OFF = 4 };

// A stream's jobs run one after another, so they share this. Each leaves the counters, the question and the tallies as zeros.
typedef struct {
  u32 finished_blocks, skipped_items, question;
  // When the host last said that the checks are on.
  u64 last_heard;
  Tally tallies[MOST_ITEMS][COUNTED];
  Counts before[MOST_COMPARED];
  u32 snapshots[MOST_SNAPSHOTS][SNAPSHOT_RUNS][WORDS_IN_SNAPSHOT_RUN];
} Lane;

typedef struct { u64 progress; u32 reached, is_at_work; } Gate;

typedef struct {
  Lane* lane;
  u64* messages_so_far;
  volatile Message* messages;
  volatile Gate* gate;
  const volatile u64* are_checks_off;
  // The ticket becomes the gate's progress, unless it is 0.
  u64 ticket, position, count;
  Item items[MOST_ITEMS];
} Job;

#ifdef __cplusplus
#define EXPORTED extern "C"
#else
#define EXPORTED
#endif
#define HELPER static __device__ __forceinline__

// A word belongs to the same thread in every item, so a job can check a freed buffer and then set up its successor.
#define FOR_OWN_WORDS(address, from, to)                                                                     \
  for (u64 stride = 4ull * gridDim.x * blockDim.x, own = 4ull * (blockIdx.x * blockDim.x + threadIdx.x),     \
           address = ((from) & ~3ull) + ((own - ((from) & ~3ull)) & (stride - 1));                           \
       address < (to); address += stride)

HELPER u32* word_at(u64 address) { return (u32*)address; }
HELPER u64 first_word(const Item* item) { return (item->start + 3) & ~3ull; }
HELPER u64 end_of_words(const Item* item) { return (item->start + item->bytes) & ~3ull; }
HELPER u64 all_words(const Item* item) { return end_of_words(item) > first_word(item) ? (end_of_words(item) - first_word(item)) / 4 : 0; }
HELPER int is_sampled(const Item* item) { return (item->steps & SAMPLE) && all_words(item) > SAMPLED_RUNS * WORDS_IN_RUN; }

// No byte is 0, any sum changes it as a float, and neighbours have different ones.
HELPER u32 canary_of(const Item* item) { return 0x0b808080u | (u32)(item->start * 0x9e3779b97f4a7c15ull >> 40); }

// The bytes of the word that lie in the range.
HELPER u32 mask_of(u64 address, u64 from, u64 to) {
  u32 mask = ~0u;
  if (address < from) mask <<= 8 * (from - address);
  if (address + 4 > to) mask &= ~0u >> 8 * (address + 4 - to);
  return mask;
}

HELPER void note(Tally* tally, u64 address) {
  if (tally->count++ == 0) tally->inverted_lowest = ~address;
  tally->highest = address;
}

HELPER void add(Tally* total, const Tally* own) {
  if (own->count == 0) return;
  atomicAdd(&total->count, own->count);
  atomicMax(&total->inverted_lowest, own->inverted_lowest);
  atomicMax(&total->highest, own->highest);
}

HELPER void set_canary(u64 from, u64 to, u32 canary) {
  FOR_OWN_WORDS(address, from, to) {
    u32 mask = mask_of(address, from, to);
    *word_at(address) = mask == ~0u ? canary : (*word_at(address) & ~mask) | (canary & mask);
  }
}

// It mends each byte that has changed, so that the next launch is not blamed too.
HELPER void check_canary(u64 from, u64 to, u32 canary, Tally* total) {
  Tally changed = {0, 0, 0};
  FOR_OWN_WORDS(address, from, to) {
    u32 difference = (*word_at(address) ^ canary) & mask_of(address, from, to);
    for (u32 byte = 0; difference != 0; byte++, difference >>= 8) {
      if ((difference & 0xff) == 0) continue;
      note(&changed, address + byte);
      *(unsigned char*)(address + byte) = (unsigned char)(canary >> 8 * byte);
    }
  }
  add(total, &changed);
}

HELPER void check_freed(const Item* item, Tally* total) {
  Tally changed = {0, 0, 0};
  FOR_OWN_WORDS(address, first_word(item), end_of_words(item)) {
    if (*word_at(address) == FREED_POISON) continue;
    note(&changed, address);
    *word_at(address) = FREED_POISON;
  }
  add(total, &changed);
}

HELPER void count_words(const Item* item, Tally* totals) {
  Tally unwritten = {0, 0, 0}, freed = {0, 0, 0}, nans = {0, 0, 0};
  u64 words = all_words(item), looks = is_sampled(item) ? SAMPLED_RUNS * WORDS_IN_RUN : words;
  u64 between_runs = is_sampled(item) ? (words - WORDS_IN_RUN) / (SAMPLED_RUNS - 1) : WORDS_IN_RUN;
  for (u64 look = blockIdx.x * blockDim.x + threadIdx.x; look < looks; look += gridDim.x * blockDim.x) {
    u64 address = first_word(item) + 4 * (look / WORDS_IN_RUN * between_runs + look % WORDS_IN_RUN);
    u32 word = *word_at(address);
    if (word == UNWRITTEN_POISON) note(&unwritten, address);
    if (word == FREED_POISON) note(&freed, address);
    if (word == NARROW_NAN) note(&nans, address);
    if (word == WIDE_NAN && address % 8 == 4 && address > first_word(item) && *word_at(address - 4) == 0) note(&nans, address - 4);
  }
  // Most threads find some in a new buffer, and where it lies matters only to a copy.
  if (item->steps & COUNT_FOR_COPY) add(&totals[UNWRITTEN], &unwritten);
  else if (unwritten.count != 0) atomicAdd(&totals[UNWRITTEN].count, unwritten.count);
  add(&totals[FREED], &freed);
  add(&totals[NANS], &nans);
}

HELPER u64 runs_in_snapshot(const Item* item) { return all_words(item) < SNAPSHOT_RUNS ? all_words(item) : SNAPSHOT_RUNS; }

// A kernel that writes one channel of an image spares the word's other bytes.
HELPER int is_overwritten(u32 before, u32 word) {
  u32 difference = before ^ word;
  return (difference & 0xff) && (difference & 0xff00) && (difference & 0xff0000) && (difference & 0xff000000);
}

// The first run and the last have one word each, so that a kernel that leaves a border does not change them all.
HELPER void take_snapshot(const Item* item, u32 (*kept)[WORDS_IN_SNAPSHOT_RUN], Tally* totals) {
  Tally changed = {0, 0, 0}, spared = {0, 0, 0};
  u64 runs = runs_in_snapshot(item), last_word = all_words(item) - 1;
  for (u64 run = blockIdx.x * blockDim.x + threadIdx.x; run < runs; run += gridDim.x * blockDim.x) {
    u64 first = run == 0 ? 0 : run * last_word / (runs - 1);
    u64 end = run == 0 || run == runs - 1 ? first + 1 : (run + 1) * last_word / (runs - 1);
    // All loads come ahead of the stores, so that they need not wait for each other. A short run repeats its first word.
    u32 words[WORDS_IN_SNAPSHOT_RUN], differences = 0, overwritten = 0;
    for (u32 word = 0; word < WORDS_IN_SNAPSHOT_RUN; word++) {
      words[word] = *word_at(first_word(item) + 4 * (first + word < end ? first + word : first));
      differences += words[word] != kept[run][word];
      overwritten += is_overwritten(kept[run][word], words[word]);
    }
    for (u32 word = 0; word < WORDS_IN_SNAPSHOT_RUN; word++) kept[run][word] = words[word];
    if (!(item->steps & SNAPSHOT_AFTER_LAUNCH)) continue;
    if (differences != 0) note(&changed, first_word(item) + 4 * first);
    // A byte may get its old value by chance, but hardly a whole word.
    spared.count += differences < WORDS_IN_SNAPSHOT_RUN ? runs : overwritten < WORDS_IN_SNAPSHOT_RUN;
  }
  add(&totals[CHANGED], &changed);
  add(&totals[SPARED], &spared);
}

HELPER void take_steps(const Item* item, Tally* tallies, Lane* lane) {
  u64 start = item->start, end = start + item->bytes;
  if (item->steps & CHECK_CANARIES) {
    check_canary(start - item->front, start, canary_of(item), &tallies[FRONT_CANARY]);
    check_canary(end, end + item->back, canary_of(item), &tallies[BACK_CANARY]);
  }
  if (item->steps & CHECK_FREED) check_freed(item, &tallies[FREED_CHANGED]);
  if (item->steps & (POISON_AS_UNWRITTEN | POISON_AS_FREED)) {
    u32 poison = item->steps & POISON_AS_FREED ? FREED_POISON : UNWRITTEN_POISON;
    FOR_OWN_WORDS(address, first_word(item), end_of_words(item)) *word_at(address) = poison;
  }
  if (item->steps & SET_CANARIES) {
    set_canary(start - item->front, start, canary_of(item));
    set_canary(end, end + item->back, canary_of(item));
  }
  if (item->steps & (COUNT_BEFORE_LAUNCH | COUNT_AFTER_LAUNCH | COUNT_FOR_COPY)) count_words(item, tallies);
  if (item->steps & (SNAPSHOT_BEFORE_LAUNCH | SNAPSHOT_AFTER_LAUNCH)) take_snapshot(item, lane->snapshots[item->snapshot_at], tallies);
}

// The host goes by the sequence, so that is written last.
static __device__ __noinline__ void send(volatile Message* messages, u64* messages_so_far, Message message) {
  u64 number = atomicAdd(messages_so_far, 1ull);
  volatile Message* place = &messages[number % MESSAGES];
  place->position = message.position;
  place->buffer = message.buffer;
  place->sign = message.sign;
  place->count = message.count;
  place->of = message.of;
  place->lowest = message.lowest;
  place->highest = message.highest;
  __threadfence_system();
  place->sequence = number + 1;
}

HELPER void post(const Job* job, const Item* item, enum Sign sign, const Tally* tally) {
  if (tally->count == 0) return;
  u64 of = is_sampled(item) ? SAMPLED_RUNS * WORDS_IN_RUN : all_words(item);
  if (sign == CHANGED || sign == CHANGED_WHOLLY || sign == CHANGED_AT_START) of = runs_in_snapshot(item);
  u64 position = item->steps & BLAME_NO_LAUNCH ? 0 : job->position;
  Message message = {0, position, item->buffer, (u64)sign, tally->count, of, ~tally->inverted_lowest, tally->highest};
  send(job->messages, job->messages_so_far, message);
}

// Gives COUNTED if no count has grown.
HELPER enum Sign grown(const Tally* tallies, Counts before) {
  if (tallies[NANS].count > before.nans) return NANS;
  if (tallies[FREED].count > before.freed) return FREED;
  return tallies[UNWRITTEN].count > before.unwritten ? UNWRITTEN : COUNTED;
}

// A launch that has left more NaNs or poison in a buffer is told of, behind each of its other buffers that has poison.
HELPER void compare(const Job* job, Tally (*tallies)[COUNTED], u32 skipped) {
  int had_nans = 0, tainted = -1;
  enum Sign taint = NANS;
  for (u32 index = 0; index < job->count; index++) {
    const Item* item = &job->items[index];
    if (!(item->steps & COUNT_AFTER_LAUNCH) || (skipped >> index & 1)) continue;
    Counts before = job->lane->before[item->compared_at];
    had_nans |= before.nans != 0 && before.nans != ~0u;
    enum Sign sign = grown(tallies[index], before);
    if (sign != COUNTED && (tainted < 0 || taint != NANS)) {
      tainted = index;
      taint = sign;
    }
  }
  if (tainted < 0) return;
  for (u32 index = 0; index < job->count; index++) {
    if ((int)index == tainted) continue;
    post(job, &job->items[index], UNWRITTEN, &tallies[index][UNWRITTEN]);
    post(job, &job->items[index], HAS_FREED_POISON, &tallies[index][FREED]);
  }
  // A kernel that adds to a buffer leaves NaNs in the place of its poison.
  Tally replaced = tallies[tainted][NANS];
  replaced.count = job->lane->before[job->items[tainted].compared_at].unwritten;
  if (taint == NANS) post(job, &job->items[tainted], UNWRITTEN, &replaced);
  enum Sign sign = taint == UNWRITTEN ? MORE_UNWRITTEN : taint == NANS && had_nans ? SPREAD_NANS : taint;
  post(job, &job->items[tainted], sign, &tallies[tainted][taint]);
}

HELPER u32 at_most_all_ones(u64 count) { return count < ~0u ? (u32)count : ~0u; }

HELPER void conclude(const Job* job, Tally (*tallies)[COUNTED], u32 skipped) {
  for (u32 index = 0; index < job->count; index++) {
    const Item* item = &job->items[index];
    Tally* found = tallies[index];
    post(job, item, FRONT_CANARY, &found[FRONT_CANARY]);
    post(job, item, BACK_CANARY, &found[BACK_CANARY]);
    post(job, item, FREED_CHANGED, &found[FREED_CHANGED]);
    Tally changed = {found[CHANGED].count, ~item->start, found[CHANGED].highest};
    enum Sign in_part = ~found[CHANGED].inverted_lowest == first_word(item) ? CHANGED_AT_START : CHANGED;
    post(job, item, 4 * found[SPARED].count <= runs_in_snapshot(item) ? CHANGED_WHOLLY : in_part, &changed);
    if (item->steps & COUNT_FOR_COPY) {
      post(job, item, UNWRITTEN, &found[UNWRITTEN]);
      post(job, item, FREED, &found[FREED]);
    }
    if (item->steps & COUNT_BEFORE_LAUNCH) {
      // Nothing can exceed the counts of an item that was skipped.
      Counts unknown = {~0u, ~0u, ~0u};
      Counts counts = {at_most_all_ones(found[UNWRITTEN].count), at_most_all_ones(found[FREED].count), at_most_all_ones(found[NANS].count)};
      job->lane->before[item->compared_at] = skipped >> index & 1 ? unknown : counts;
    }
  }
  compare(job, tallies, skipped);
}

#ifdef __CUDACC__
HELPER u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
  return now;
}
#endif

// To ask takes 3 microseconds, so an answer holds for a while. The host waits for that to pass.
HELPER u32 ask_host(const Job* job) {
  job->gate->is_at_work = 1;
  u64 now = nanoseconds();
  if (now - job->lane->last_heard < NANOSECONDS_OF_NOTICE) return ANSWERED;
  __threadfence_system();
  if (*job->are_checks_off) return ANSWERED | CALLED_OFF;
  job->lane->last_heard = now;
  return ANSWERED;
}

// The host calls the checks off if the card has had no room for one, and the program then goes on to use the buffers.
// Only the first block asks, since the blocks' looks at the host's memory would wait for each other.
HELPER int is_called_off(const Job* job) {
  __shared__ int answer;
  if (threadIdx.x == 0) {
    u32* question = &job->lane->question;
    if (atomicOr(question, ASKED) == 0) atomicOr(question, ask_host(job));
    while (!(*(volatile u32*)question & ANSWERED)) {}
    answer = *(volatile u32*)question & CALLED_OFF;
  }
  __syncthreads();
  return answer;
}

// Each row of blocks takes its items in order, and the rows work side by side.
EXPORTED __global__ void gpucheck_check(const __grid_constant__ Job job) {
  __shared__ int is_last_block;
  __shared__ Tally tallies[MOST_ITEMS][COUNTED];
  Lane* lane = job.lane;
  int is_off = is_called_off(&job);
  for (u32 index = blockIdx.y; !is_off && index < job.count; index += gridDim.y) {
    const Item* item = &job.items[index];
    if (item->progress && *item->progress < item->ready_at) {
      atomicOr(&lane->skipped_items, 1u << index);
    } else {
      if (item->progress) __threadfence_system();
      take_steps(item, lane->tallies[index], lane);
    }
  }
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last_block = atomicAdd(&lane->finished_blocks, 1u) + 1 == gridDim.x * gridDim.y;
  __syncthreads();
  if (!is_last_block) return;

  volatile u64* totals = (volatile u64*)lane->tallies;
  for (u32 word = threadIdx.x; word < job.count * (sizeof tallies[0] / 8); word += blockDim.x) {
    ((u64*)tallies)[word] = totals[word];
    totals[word] = 0;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  conclude(&job, tallies, *(volatile u32*)&lane->skipped_items);
  lane->finished_blocks = 0;
  lane->skipped_items = 0;
  lane->question = 0;
  // Once the host has seen the ticket, it may give the lane to another stream.
  __threadfence();
  if (job.ticket && !is_off) job.gate->progress = job.ticket;
  job.gate->is_at_work = 0;
}

// Holds its stream until the item's buffer has been prepared. A look at the host's memory takes about a microsecond.
EXPORTED __global__ void gpucheck_wait(const __grid_constant__ Item item) {
  for (u32 look = 0; look < MOST_LOOKS && *item.progress < item.ready_at; look++) {}
}
