/* The part of parking that deals with waiters who hold grants (lib/request/ties.cpp). Three workers each take a
 * block on one of two devices, and then ask for more on either, naming what they hold. parking.pml shows that a
 * waiter runs unless grants block it, so this only counts blocks. Each device's step is atomic, as under its token,
 * and it only runs when something has stirred it.
 *
 * Safety: nobody is told to back off unless no waiter that names a grant could ever run.
 * Progress: the workers never all wait for ever.
 * NO_BACK_OFF: nobody is told.
 * STALE_VERDICT: a verdict outlives a change to the ties.
 * NO_LETTER: a device that finds the loser on another does not tell it.
 */
#define WORKERS 3
#define CAPACITY 2
#define NOWHERE 9
#define is_tied(w) (wanted[w] > 0 && holds_on[w] != NOWHERE)
#define ties(w, d) (is_tied(w) && holds_on[w] == d -> 1 : 0)
#define tied_blocks(d) (ties(0, d) + ties(1, d) + ties(2, d))
#define waits_tied(w, d) (is_tied(w) && asks_on[w] == d)
#define has_tied(d) (waits_tied(0, d) || waits_tied(1, d) || waits_tied(2, d))
#define could_run(w) (is_tied(w) && tied_blocks(asks_on[w]) + wanted[w] <= CAPACITY)
#define could_run_on(w, d) (asks_on[w] == d && could_run(w))
#define is_in_the_way(w) (is_tied(w) && has_tied(holds_on[w]))

byte held[2];
bool stirred[2], stuck[2];
byte holds_on[WORKERS] = NOWHERE;
byte asks_on[WORKERS], wanted[WORKERS];
bool was_granted[WORKERS];

inline note_change() {
#ifndef STALE_VERDICT
  stuck[0] = false; stuck[1] = false;
#endif
  stirred[0] = stirred[0] || has_tied(0); stirred[1] = stirred[1] || has_tied(1)
}

inline answer(u, granted) {
  was_granted[u] = granted; wanted[u] = 0;
  if
  :: holds_on[u] != NOWHERE -> note_change()
  :: else
  fi
}

active [2] proctype device() {
  byte w;
end:
  do
  :: atomic {
       stirred[_pid] -> stirred[_pid] = false;
       for (w : 0 .. WORKERS - 1) {
         if
         :: wanted[w] > 0 && asks_on[w] == _pid && held[_pid] + wanted[w] <= CAPACITY ->
              held[_pid] = held[_pid] + wanted[w]; answer(w, true)
         :: else
         fi
       };
       stuck[_pid] = has_tied(_pid) && !could_run_on(0, _pid) && !could_run_on(1, _pid) && !could_run_on(2, _pid);
#ifndef NO_BACK_OFF
       if
       :: stuck[_pid] && (stuck[1 - _pid] || !has_tied(1 - _pid)) ->
            w = (is_in_the_way(2) -> 2 : (is_in_the_way(1) -> 1 : 0));
            if
            :: asks_on[w] == _pid -> assert(!could_run(0) && !could_run(1) && !could_run(2)); answer(w, false)
            :: else ->
#ifndef NO_LETTER
                 stirred[1 - _pid] = true;
#endif
                 skip
            fi
       :: else
       fi;
#endif
       w = 0
     }
  od
}

inline ask(blocks) {
  if
  :: asks_on[me] = 0
  :: asks_on[me] = 1
  fi;
  wanted[me] = blocks; stirred[asks_on[me]] = true
}

active [WORKERS] proctype worker() {
  byte me = _pid - 2;
  byte more;
  do
  :: atomic { ask(1) };
     atomic {
       wanted[me] == 0 -> holds_on[me] = asks_on[me];
       if
       :: more = 1
       :: more = 2
       fi;
       ask(more); note_change()
     };
     atomic {
       wanted[me] == 0 ->
       held[asks_on[me]] = held[asks_on[me]] - (was_granted[me] -> more : 0); stirred[asks_on[me]] = true;
       held[holds_on[me]]--; stirred[holds_on[me]] = true;
       holds_on[me] = NOWHERE; asks_on[me] = 0; was_granted[me] = false; more = 0
     }
  od
}

ltl somebody_moves { [] <> (wanted[0] == 0 || wanted[1] == 0 || wanted[2] == 0) }
