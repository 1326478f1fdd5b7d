// Flushing a datum, and retiring it, which is a flush followed by a command.
#include "api/blocking.hpp"
#include "api/draft.hpp"

namespace sluice {
namespace detail {
namespace {

Ticket refuse(Core& core, const Status& reason, Done done, Caller caller) {
  const Scope scope;
  Draft draft(scope, core, {}, Request::Kind::flush, {}, caller);
  draft->handoff.done = std::move(done);
  draft.refuse(reason.error());
  return draft.send();
}

// A retire's flush does all the waiting for the caller's grants, so that its ticket can still withdraw it
// then.
Ticket start_flush(Core& core, const Data& data, Done done, Caller caller, bool retiring = false) {
  Datum& datum = *Internals::datum(data);
  const Place home =
      datum.shape().home() == Home::device ? Place::device(datum.shape().home_device()) : Place{};
  const Scope scope;
  Draft draft(scope, core, home, Request::Kind::flush, {}, caller);
  draft->follows_readers = retiring;
  draft->handoff.done = std::move(done);
  return draft.send({read(data)});
}

Ticket checked_flush(Core& core, const Data& data, Done done, Caller caller) {
  Result<Datum*> datum = find_datum(core, Internals::datum(data));
  if (!datum) return refuse(core, datum.status(), std::move(done), caller);
  if (const Verdict verdict = (*datum)->admits_flush(); verdict != Verdict::go) {
    return refuse(core, refusal({}, **datum, verdict), std::move(done), caller);
  }
  return start_flush(core, data, std::move(done), caller);
}

void report(Core& core, Done& done, const Status& outcome) {
  if (done) {
    done(outcome);
  } else if (!outcome && outcome.code() != Code::cancelled) {
    core.note_unheard(outcome);
  }
}

// Drops the value and waits for the home to be free. `earlier` is what became of the value.
Ticket start_release(Core& core, const Data& data, Status earlier, Done done, Caller caller) {
  const Scope scope;
  Draft draft(scope, core, {}, Request::Kind::retire, {}, caller);
  draft->handoff.done = [&core, data, earlier = std::move(earlier),
                         done = std::move(done)](const Status& outcome) mutable {
    if (!outcome) Internals::datum(data)->cancel_retire();
    report(core, done, outcome.ok() ? earlier : outcome);
  };
  return draft.send({read(data)});
}

Ticket flush_and_release(Core& core, const Data& data, Done done, Caller caller) {
  auto then_release = [&core, data, caller, done = std::move(done)](const Status& flushed) mutable {
    const Code code = flushed.code();
    if (code == Code::ok || code == Code::no_value || code == Code::poisoned || code == Code::data_lost) {
      start_release(core, data, code == Code::no_value ? Status{} : flushed, std::move(done), caller);
    } else {
      Internals::datum(data)->cancel_retire();
      report(core, done, flushed);
    }
  };
  return start_flush(core, data, std::move(then_release), caller, true);
}

Ticket start_retire(Core& core, const Data& data, Retire how, Done done, Caller caller) {
  Result<Datum*> datum = find_datum(core, Internals::datum(data));
  if (!datum) return refuse(core, datum.status(), std::move(done), caller);
  if (!(*datum)->begin_retire()) {
    return refuse(core, refusal({}, **datum, Verdict::retired), std::move(done), caller);
  }
  try {
    if (how == Retire::drop) return start_release(core, data, {}, std::move(done), caller);
    return flush_and_release(core, data, std::move(done), caller);
  } catch (...) {
    (*datum)->cancel_retire();
    throw;
  }
}

}  // namespace
}  // namespace detail

using detail::Caller;

Ticket Context::flush(const Data& data, Done done) {
  return detail::checked_flush(*core_, data, std::move(done), Caller::user);
}

Status Context::flush_blocking(const Data& data, Timeout timeout) {
  return detail::await<Status>(*core_, timeout, [&](Done done) {
    return detail::checked_flush(*core_, data, std::move(done), Caller::sluice);
  });
}

Ticket Context::retire(const Data& data, Retire how, Done done) {
  return detail::start_retire(*core_, data, how, std::move(done), Caller::user);
}

Status Context::retire_blocking(const Data& data, Retire how, Timeout timeout) {
  return detail::await<Status>(*core_, timeout, [&](Done done) {
    return detail::start_retire(*core_, data, how, std::move(done), Caller::sluice);
  });
}

}  // namespace sluice
