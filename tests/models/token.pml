/* The token and its inbox (lib/dispatch/token.hpp and manager_mail.cpp).
 *
 * Safety: one holder at a time, and each caller's requests are handled once each and in order.
 * Progress: every request is handled, although nobody polls.
 * NO_RECHECK: a holder leaves without looking at the mail bit.
 */
#define CALLERS 3
#define EACH 2
#define BUDGET 2

bit held, mail;
byte holders;
byte handled[CALLERS];
byte total;
bit relief;
chan inbox = [CALLERS * EACH] of { byte, byte };

inline handle(from, number) {
  atomic { assert(holders == 1 && handled[from] == number); handled[from]++; total++ }
}

inline drain() {
  letters = 0;
  do
  :: atomic { letters < BUDGET && nempty(inbox) -> inbox ? who, which }; handle(who, which); letters++; who = 0; which = 0
  :: atomic { letters < BUDGET && empty(inbox) -> drained = true; letters = 0 }; break
  :: atomic { letters == BUDGET -> drained = false; letters = 0 }; break
  od
}

inline leave_with_mail() {
  atomic { holders--; held = 0; mail = 1 };
  relief = 1
}

inline try_enter() {
  atomic { entered = !held; held = 1; holders = holders + entered };
  if
  :: entered && mail ->
       mail = 0;
       drain();
       if
       :: !drained -> leave_with_mail(); entered = false
       :: else
       fi
  :: else
  fi
}

inline leave() {
  do
#ifdef NO_RECHECK
  :: atomic { holders--; held = 0 }; break
#else
  :: atomic { !mail -> holders--; held = 0 }; break
  :: mail ->
       mail = 0;
       drain();
       if
       :: !drained -> leave_with_mail(); break
       :: else
       fi
#endif
  od
}

inline read_mail() {
  if
  :: mail ->
       try_enter();
       if
       :: entered -> leave()
       :: else
       fi
  :: else
  fi
}

active [CALLERS] proctype caller() {
  byte sent, letters, who, which;
  bool entered, drained, seen;
  do
  :: sent < (_pid == 0 -> EACH : 1) ->
       try_enter();
       if
       :: entered -> handle(_pid, sent); leave()
       :: else ->
            inbox ! _pid, sent;
            atomic { mail = 1; seen = held };
            if
            :: !seen -> read_mail()
            :: else
            fi
       fi;
       atomic { sent++; entered = false; drained = false; seen = false }
  :: else -> break
  od
}

/* Whoever answers call_for_relief(). */
active proctype reliever() {
  byte letters, who, which;
  bool entered, drained;
end:
  do
  :: atomic { relief -> relief = 0 }; read_mail(); entered = false; drained = false
  od
}

ltl everything_is_handled { <> (total == EACH + CALLERS - 1) }
