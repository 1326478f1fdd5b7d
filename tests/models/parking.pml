/* Parking and waking (lib/place/waiters.cpp), on an arena of three blocks. One task needs two adjacent blocks,
 * while two others come back for one block for ever. Each step of the manager is atomic, as under the token, and
 * it only runs when something has stirred it. Waiters that hold grants are in hold_and_wait.pml.
 *
 * Safety: no block is promised twice, only clean or free blocks are taken, and no wake-up is futile.
 * Progress: every task that parks runs.
 * NO_EARMARK: a waiter's window stays open to others.
 * NO_WRITE_BACK: starvation does not start write-backs.
 * ENDLESS_OVERTAKING: there is no bound on passing the first waiter.
 */
#define BLOCKS 3
#define TASKS 3
#define NOBODY 9
#ifdef ENDLESS_OVERTAKING
#define may_pass true
#else
#define may_pass (overtaken == 0)
#endif
#define need(t) (t == 0 -> 2 : 1)
#define last(t) (window[t] + need(t) - 1)
#define is_open(b) (earmark[b] == NOBODY)
#define is_clear(t) (state[window[t]] == clean && state[last(t)] == clean)

mtype = { clean, owned, writing_back, in_use };
mtype state[BLOCKS] = owned;
byte earmark[BLOCKS] = NOBODY;
byte window[TASKS] = NOBODY;
byte queue[TASKS];
byte queued, overtaken;
bool parked[TASKS];
bool stirred;

inline cancel(u) {
  earmark[window[u]] = NOBODY; earmark[last(u)] = NOBODY; window[u] = NOBODY
}

/* Which window is cheapest depends on ages and hints, so any may be chosen. */
inline reserve(u) {
  if
  :: is_open(0) && (need(u) == 1 || is_open(1)) -> window[u] = 0
  :: is_open(1) && (need(u) == 1 || is_open(2)) -> window[u] = 1
  :: is_open(2) && need(u) == 1 -> window[u] = 2
  :: else
  fi;
#ifndef NO_EARMARK
  if
  :: window[u] != NOBODY -> earmark[window[u]] = u; earmark[last(u)] = u
  :: else
  fi
#endif
}

inline clean_block(b) {
#ifndef NO_WRITE_BACK
  if
  :: state[b] == owned -> state[b] = writing_back
  :: else
  fi
#else
  skip
#endif
}

inline wake(u, at) {
  assert(is_clear(u) && earmark[window[u]] == u && earmark[last(u)] == u);
  state[window[u]] = in_use; state[last(u)] = in_use;
  earmark[window[u]] = NOBODY; earmark[last(u)] = NOBODY;
  parked[u] = false;
  for (k : at .. TASKS - 2) { queue[k] = queue[k + 1] };
  queue[TASKS - 1] = 0; queued--
}

/* Its datum is resident in block k of the first waiter's window, so that reservation is cancelled. */
inline overtake(v, place) {
  cancel(v); cancel(queue[0]);
  window[v] = k; earmark[k] = v;
  wake(v, place); overtaken = 1; stirred = true
}

active proctype manager() {
  byte i, k, t;
end:
  do
  :: atomic {
       stirred -> stirred = false;
       do
       :: i < queued ->
            t = queue[i];
            if
            :: window[t] == NOBODY && i == 0 ->
                 /* The first waiter has the first call on every window. */
                 for (k : 1 .. TASKS - 1) {
                   if
                   :: k < queued && window[queue[k]] != NOBODY -> cancel(queue[k])
                   :: else
                   fi
                 };
                 reserve(t)
            :: window[t] == NOBODY && i > 0 -> reserve(t)
            :: else
            fi;
            if
            :: window[t] == NOBODY -> break
            :: else -> clean_block(window[t]); clean_block(last(t))
            fi;
            if
            :: is_clear(t) && i == 0 -> wake(t, i); overtaken = 0
            :: i > 0 && may_pass && need(t) == 1 && state[window[queue[0]]] == clean ->
                 k = window[queue[0]]; overtake(t, i); break
            :: i > 0 && may_pass && need(t) == 1 && state[last(queue[0])] == clean ->
                 k = last(queue[0]); overtake(t, i); break
            :: is_clear(t) && i > 0 && may_pass -> wake(t, i); overtaken = 1
            :: else -> i++
            fi
       :: else -> break
       od;
       i = 0; k = 0; t = 0
     }
  od
}

active [BLOCKS] proctype download() {
end:
  do
  :: atomic { state[_pid - 1] == writing_back -> state[_pid - 1] = clean; stirred = true }
  od
}

active [TASKS] proctype task() {
  byte me = _pid - 1 - BLOCKS;
  mtype left;
  do
  :: atomic { parked[me] = true; queue[queued] = me; queued++; stirred = true };
     atomic {
       !parked[me] ->
       if
       :: left = clean
       :: left = owned
       fi;
       state[window[me]] = left; state[last(me)] = left; window[me] = NOBODY; left = 0; stirred = true
     }
  od
}

ltl nobody_starves { [] ((parked[0] -> <> !parked[0]) && (parked[1] -> <> !parked[1])) }
