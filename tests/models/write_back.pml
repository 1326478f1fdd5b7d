/* One datum on two devices and the host (lib/coherence/datum.cpp). A program makes a few reads and writes in any
 * places, while kernels and transfers end whenever they like and devices evict whenever they like. The bytes of a
 * copy are the number of the write that made them, or TORN while something is writing them.
 *
 * Safety: every reader sees the last write. Progress: the program ends.
 * Each macro leaves out one of the four rules:
 *   SOURCE_VERSION   a write-back compares against its own copy's version, and not the datum's
 *   SUPERSEDED_OWES  a copy that was dirty is still written back after it has been superseded
 *   TRANSFER_AHEAD   a transfer does not wait for an unfinished writer
 *   WRITER_AHEAD     a writer does not wait for the transfers that touch its copy
 * And with HEIR_NOT_ASKED, an owner makes its peer the owner with no more than a letter.
 */
#define ACCESSES 4
#define OFFERS 1
#define HOST 2
#define NONE 9
#define TORN 8

byte version, owner = NONE, mirror_readers;
bool mirror_current = true, filling;
byte bytes[3];
byte copy_version[2] = NONE;
bool landed[2], dirty[2], anchored[2];
byte kernel[2];      /* The write that a queued kernel will make, or 0. */
byte source[2] = NONE; /* Where a running fetch comes from. */
byte fetched[2];     /* The version that it carries. */
bool writing_back[2];
byte carried[2];
bool is_offered;
byte offers;
bool takes_for_clean[2]; /* It is the owner, and its letter is still in the post. */
bool finished;

#define is_current(d) (copy_version[d] == version)
#define is_lent(d) (source[1 - d] == d)
#define is_quiet(d) (source[d] == NONE && !writing_back[d] && !is_lent(d))
#ifdef TRANSFER_AHEAD
#define is_readable(d) is_current(d)
#else
#define is_readable(d) (is_current(d) && landed[d])
#endif
#ifdef WRITER_AHEAD
#define may_overwrite(d) true
#define may_overwrite_mirror true
#else
#define may_overwrite(d) is_quiet(d)
#define may_overwrite_mirror (!filling && mirror_readers == 0)
#endif
#ifdef SUPERSEDED_OWES
#define owes(d) (dirty[d] && landed[d])
#else
#define owes(d) (owner == d && is_readable(d))
#endif

inline next_version(writer) {
  version++; owner = writer; mirror_current = (writer == NONE); is_offered = false
}

inline fetch(d) {
  do
  :: atomic { is_current(d) -> break }
  :: atomic {
       !is_current(d) && is_quiet(d) && kernel[d] == 0 && (is_readable(1 - d) || mirror_current) ->
       if
       :: is_readable(1 - d) -> source[d] = 1 - d
       :: mirror_current -> source[d] = HOST; mirror_readers++
       fi;
       fetched[d] = version; copy_version[d] = version; landed[d] = false; dirty[d] = false; bytes[d] = TORN
     }
  od
}

active proctype program() {
  byte done, d;
  do
  :: done < ACCESSES ->
       if
       :: d = 0
       :: d = 1
       :: d = HOST
       fi;
       if
       :: d == HOST -> skip;
            atomic { mirror_current -> assert(bytes[HOST] == version) }
       :: d == HOST -> skip;
            atomic { may_overwrite_mirror -> next_version(NONE); bytes[HOST] = version }
       :: d != HOST ->
            anchored[d] = true;
            fetch(d);
            atomic { landed[d] -> assert(bytes[d] == version); anchored[d] = false }
       :: d != HOST -> skip;
            /* The grant does not wait for the copy's transfers. The kernel does. */
            atomic {
              kernel[d] == 0 -> next_version(d);
              copy_version[d] = version; landed[d] = false; dirty[d] = true; kernel[d] = version
            }
       fi;
       atomic { done++; d = 0 }
  :: else -> break
  od;
  finished = true
}

active [2] proctype compute() {
  byte d = _pid - 1;
end:
  do
  :: atomic { kernel[d] != 0 && may_overwrite(d) -> bytes[d] = TORN };
     atomic { bytes[d] = kernel[d]; landed[d] = (copy_version[d] == kernel[d]); kernel[d] = 0 }
  od
}

active [2] proctype incoming() {
  byte d = _pid - 3;
end:
  do
  :: atomic {
       source[d] != NONE ->
       bytes[d] = bytes[source[d]];
       mirror_readers = mirror_readers - (source[d] == HOST);
       landed[d] = landed[d] || copy_version[d] == fetched[d];
       source[d] = NONE; fetched[d] = 0
     }
  od
}

/* Memory pressure may start a write-back at any time. The first may fail. */
active [2] proctype outgoing() {
  byte d = _pid - 5;
  bool may_fail = true;
end:
  do
  :: atomic {
       owes(d) && !filling && mirror_readers == 0 ->
       filling = true; writing_back[d] = true; carried[d] = copy_version[d]; bytes[HOST] = TORN
     };
     atomic {
       if
       :: may_fail -> may_fail = false
       :: bytes[HOST] = bytes[d];
          if
#ifdef SOURCE_VERSION
          :: carried[d] == copy_version[d] ->
#else
          :: carried[d] == version ->
#endif
               mirror_current = true; owner = NONE; is_offered = false
          :: else
          fi;
          dirty[d] = dirty[d] && carried[d] != copy_version[d]
       fi;
       filling = false; writing_back[d] = false; carried[d] = 0
     }
  od
}

active [2] proctype eviction() {
  byte d = _pid - 7;
end:
  do
  :: atomic {
       copy_version[d] != NONE && (owner != d || takes_for_clean[d]) && !anchored[d] && kernel[d] == 0 && is_quiet(d) ->
       assert(owner != d);
       copy_version[d] = NONE; landed[d] = false; dirty[d] = false; bytes[d] = TORN
     }
  /* An owner that wants its room offers its ownership. The peer answers under its own token. */
#ifdef HEIR_NOT_ASKED
  :: atomic { owner == d && is_readable(d) && is_readable(1 - d) -> owner = 1 - d; takes_for_clean[1 - d] = true }
  :: atomic { takes_for_clean[d] -> takes_for_clean[d] = false }
#else
  :: atomic { owner == d && !is_offered && offers < OFFERS && is_readable(d) && is_readable(1 - d) -> is_offered = true; offers++ }
  :: atomic {
       is_offered && owner != d -> is_offered = false;
       if
       :: is_readable(d) -> owner = d
       :: skip
       fi
     }
#endif
  od
}

ltl the_program_ends { <> finished }
