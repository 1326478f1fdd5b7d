/* The chain from device to host to disk (lib/place/mirrors.cpp, host_room.cpp and coherence/datum_tiers.cpp).
 *
 * Two devices each hold one datum, and swap it twice for another that they update. The host has room for one
 * mirror, which the caller may take at any time and never give back.
 *
 * Safety: every datum's last value is somewhere, and a task sees it.
 * Progress: every task runs.
 * NO_BYPASS: a transfer waits for a mirror, although the caller has the room.
 * NO_CLAIM: a mirror that has just been filled can be taken back before its reader has looked.
 * NO_SPILL: a mirror is taken back although the disk has only an older value.
 */
#define DATA 4
#define TASKS 2
#define FREE 254
#define CALLERS 255
#define NOTHING 255

byte room = FREE;              /* Whose mirror the host has. */
byte latest[DATA], on_disk[DATA], on_device[DATA];
byte in_mirror = NOTHING;
bool is_busy, is_claimed;      /* The mirror. */
bool is_wanted[DATA], is_asked_for[DATA], is_bypassed[DATA], is_resident[DATA];
bool is_storing;
byte uploads;
byte tasks_run;
chan asks = [DATA] of { byte };

#define mirror_has(d) (room == d && in_mirror == latest[d])
#define disk_has(d) (on_disk[d] == latest[d])
#define is_safe(d) (mirror_has(d) || disk_has(d) || (is_resident[d] && on_device[d] == latest[d]))

inline want(d) {
  is_wanted[d] = true;
  if
  :: room != d && !is_asked_for[d] -> is_asked_for[d] = true; asks ! d
  :: else
  fi
}

inline write_back(d) {
  do
  :: atomic { mirror_has(d) || disk_has(d) -> break }
  :: atomic { !mirror_has(d) && !disk_has(d) && !is_wanted[d] -> want(d) }
  :: atomic { is_wanted[d] && room == d && !is_busy && !is_claimed ->
              is_wanted[d] = false; is_busy = true; in_mirror = NOTHING };
     atomic { in_mirror = on_device[d]; is_busy = false }
  :: atomic { is_wanted[d] && is_bypassed[d] -> is_wanted[d] = false; is_bypassed[d] = false; on_disk[d] = NOTHING };
     on_disk[d] = on_device[d]
  od
}

inline fetch(d) {
  do
  :: atomic { mirror_has(d) -> is_claimed = false; uploads++ };
     atomic { on_device[d] = in_mirror; uploads--; break }
  :: atomic { !mirror_has(d) && is_bypassed[d] -> is_bypassed[d] = false };
     atomic { on_device[d] = on_disk[d]; break }
  :: atomic { !mirror_has(d) && !is_bypassed[d] && !is_wanted[d] && !(room == d && is_busy) -> want(d) }
  od
}

active [2] proctype device() {
  byte resident = _pid, other = _pid + 2, count;
  atomic { is_resident[resident] = true; latest[resident] = 1; on_device[resident] = 1 };
  do
  :: count < TASKS ->
       write_back(resident);
       is_resident[resident] = false;
       fetch(other);
       atomic {
         assert(on_device[other] == latest[other]);
         is_resident[other] = true; latest[other]++; on_device[other]++;
         resident = other; other = (other + 2) % DATA; count++; tasks_run++
       }
  :: else -> break
  od
}

#define is_idle (!is_busy && !is_claimed && uploads == 0 && !is_wanted[room])

active proctype host() {
  byte d;
end:
  do
  :: asks ? d;
     do
     :: atomic { room == FREE -> room = d; in_mirror = NOTHING; is_asked_for[d] = false; d = 0; break }
#ifndef NO_BYPASS
     :: atomic { room == CALLERS ->
                 is_asked_for[d] = false; is_bypassed[d] = true; is_wanted[d] = !disk_has(d); d = 0; break }
#endif
#ifdef NO_SPILL
     :: atomic { room < DATA && is_idle -> room = FREE }
#else
     :: atomic { room < DATA && is_idle && (!mirror_has(room) || disk_has(room)) -> room = FREE }
     :: atomic { room < DATA && is_idle && mirror_has(room) && !disk_has(room) ->
                 is_storing = true; is_busy = true; on_disk[room] = NOTHING }
#endif
     od
  od
}

active proctype disk() {
end:
  do
  :: atomic { is_storing -> on_disk[room] = in_mirror; is_storing = false; is_busy = false }
  :: atomic { room < DATA && is_wanted[room] && !is_resident[room] && !is_busy && uploads == 0 ->
              is_wanted[room] = false; is_busy = true };
     atomic {
       in_mirror = on_disk[room]; is_busy = false;
#ifndef NO_CLAIM
       is_claimed = true
#endif
     }
  od
}

active proctype caller() {
end:
  atomic { room == FREE -> if :: room = CALLERS :: skip fi }
}

active proctype watcher() {
end:
  atomic { !(is_safe(0) && is_safe(1) && is_safe(2) && is_safe(3)) -> assert(false) }
}

ltl every_task_runs { <> (tasks_run == 2 * TASKS) }
