/* The part of parking that deals with waiters who hold grants (lib/request/ties.cpp). Three workers each take a
 * block on one of two devices, and then ask for more on either, naming what they hold. parking.pml shows that a
 * waiter runs unless grants block it, so this only counts blocks. Each device's step is atomic, as under its token,
 * and it only runs when something has stirred it.
 *
 * Safety: nobody is told to back off who could run, and no deadlock is left once the devices are at rest.
 * Progress: the workers never all wait for ever.
 * NO_BACK_OFF: nobody is told.
 * NO_LOOSENING: the grants of a waiter that will run still count against the others.
 * NO_LETTER: a device that finds the loser on another does not tell it.
 */
#define WORKERS 3
#define CAPACITY 2
#define NOWHERE 9
#define is_tied(w) (wanted[w] > 0 && holds_on[w] != NOWHERE)

/* The truth. `gone` has a bit for each worker that has run and released. */
#define keeps(u, d, gone) (is_tied(u) && holds_on[u] == d && ((gone) >> (u) & 1) == 0 -> 1 : 0)
#define fits(w, gone) (keeps(0, asks_on[w], gone) + keeps(1, asks_on[w], gone) + keeps(2, asks_on[w], gone) \
                       + wanted[w] <= CAPACITY)
#define fits_after(w, u, v) (fits(u, 0) && (fits(w, 1 << (u)) || (fits(v, 1 << (u)) && fits(w, 1 << (u) | 1 << (v)))))
#define could_run(w) (!is_tied(w) || fits(w, 0) || fits_after(w, (w + 1) % 3, (w + 2) % 3) \
                      || fits_after(w, (w + 2) % 3, (w + 1) % 3))

/* What the ties know. `among` has a bit for each waiter whose grant counts. */
#define has(among, w) ((among) >> (w) & 1)
#define ties(u, d, among) (has(among, u) && holds_on[u] == d -> 1 : 0)
#define is_stuck(w, among) (ties(0, asks_on[w], among) + ties(1, asks_on[w], among) + ties(2, asks_on[w], among) \
                            + wanted[w] > CAPACITY)

byte held[2];
bool stirred[2];
byte holds_on[WORKERS] = NOWHERE;
byte asks_on[WORKERS], wanted[WORKERS];
bool was_granted[WORKERS];
byte entered;
bool is_worth_searching;

inline answer(u, granted) {
  was_granted[u] = granted; wanted[u] = 0; entered = entered & ~(1 << (u))
}

active [2] proctype device() {
  byte w, left;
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
       for (w : 0 .. WORKERS - 1) {
         if
         :: is_tied(w) && asks_on[w] == _pid && !has(entered, w) ->
              entered = entered | 1 << w; is_worth_searching = is_worth_searching || is_stuck(w, entered)
         :: else
         fi
       };
#ifndef NO_BACK_OFF
       left = (is_worth_searching -> entered : 0);
       for (w : 0 .. WORKERS * WORKERS - 1) {
#ifdef NO_LOOSENING
         left = (is_stuck(w % WORKERS, entered) -> left : left & ~(1 << w % WORKERS))
#else
         left = (is_stuck(w % WORKERS, left) -> left : left & ~(1 << w % WORKERS))
#endif
       };
       is_worth_searching = left != 0;
       w = (has(left, 2) -> 2 : (has(left, 1) -> 1 : 0));
       if
       :: left != 0 && asks_on[w] == _pid -> assert(!could_run(w)); answer(w, false); stirred[_pid] = true
#ifndef NO_LETTER
       :: left != 0 && asks_on[w] != _pid -> stirred[1 - _pid] = true
#endif
       :: else
       fi;
#endif
       assert(stirred[0] || stirred[1] || (could_run(0) && could_run(1) && could_run(2)));
       w = 0; left = 0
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
       ask(more)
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
