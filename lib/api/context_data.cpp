// Making data, handling them, and pinning the memory that they live in.
#include <fmt/format.h>

#include "api/lookup.hpp"
#include "sluice/context.hpp"

namespace sluice {
namespace {

using detail::Core;
using detail::Datum;
using detail::Home;
using detail::Internals;
using detail::Shape;

Error bad_datum(std::string_view name, std::string_view problem) {
  const std::string subject = name.empty() ? "a datum" : fmt::format("'{}'", name);
  return {Code::invalid_argument, fmt::format("{} {}", subject, problem), {.datum = std::string(name)}};
}

// A tile with no gaps is contiguous.
Pitched checked(Pitched layout, std::string_view name) {
  if (layout.rows == 0 || layout.row_bytes == 0) return {0, 1, 0};
  if (layout.rows == 1) layout.pitch_bytes = layout.row_bytes;
  if (layout.pitch_bytes < layout.row_bytes) {
    throw bad_datum(name, fmt::format("has rows of {} bytes that are only {} apart", layout.row_bytes,
                                      layout.pitch_bytes));
  }
  if (layout.pitch_bytes > Shape::largest_bytes / layout.rows) {
    throw bad_datum(name, "is larger than any memory");
  }
  const std::size_t size_bytes = layout.row_bytes * layout.rows;
  return layout.pitch_bytes == layout.row_bytes ? Pitched{size_bytes, 1, size_bytes} : layout;
}

Data create(Core& core, Home home, const void* memory, Pitched layout, std::string_view name,
            detail::DeviceId device = detail::no_device) {
  layout = checked(layout, name);
  if (home <= Home::device && !memory && layout.row_bytes > 0) throw bad_datum(name, "is at a null pointer");
  void* address = const_cast<void*>(memory);  // Home::read_only_host keeps the promise.
  const std::size_t size_bytes = layout.row_bytes * layout.rows;
  const bool is_plain = name.empty() && layout.rows == 1 && home != Home::device;
  Shape shape = is_plain ? Shape(home, size_bytes, core.herald().shared_details())
                         : Shape(home, size_bytes,
                                 std::make_unique<const Shape::Details>(Shape::Details{
                                     core.herald(), false, std::string(name), layout, device, address}));
  Datum& datum = core.registry().create(std::move(shape), home == Home::device ? nullptr : address);
  Data data = Internals::handle(datum);
  if (detail::Journal* journal = core.journal()) {
    journal->add_datum(&datum, {std::string(name), datum.shape().size_bytes(), home == Home::none});
  }
  return data;
}

detail::Families& families_of(const Datum& datum) noexcept {
  return static_cast<detail::Commons&>(datum.herald().lifetime()).families();
}

}  // namespace

Data::Data(const Data& other) noexcept : datum_(other.datum_) {
  if (datum_) datum_->add_user();
}

Data::~Data() {
  if (!datum_) return;
  const detail::Lifetime::Reference lifetime(datum_->herald().lifetime());
  const detail::Scope scope;
  static_cast<detail::Commons&>(*lifetime).drop_user(*datum_);
}

std::string_view Data::name() const noexcept { return datum_ ? datum_->shape().name() : std::string_view{}; }
bool Data::is_read_only() const noexcept { return datum_ && datum_->shape().is_read_only(); }
bool Data::has_reduction() const noexcept { return datum_ && datum_->has_reduction(); }
bool Data::is_temporary() const noexcept { return datum_ && datum_->shape().home() == Home::none; }

bool Data::is_last_handle() const noexcept {
  return datum_ && !datum_->shape().is(Shape::Mark::part) && datum_->has_one_user();
}

std::size_t Data::size_bytes() const noexcept {
  if (!datum_) return 0;
  const Shape& shape = datum_->shape();
  return shape.is(Shape::Mark::sized_by_family) ? families_of(*datum_).size_bytes(*datum_)
                                                : shape.used_bytes();
}

std::uint64_t Data::version() const noexcept {
  if (!datum_) return 0;
  return datum_->has_family() ? families_of(*datum_).version(*datum_) : datum_->version();
}

Data Data::whole() const noexcept {
  if (!datum_ || !datum_->shape().is(Shape::Mark::part)) return {};
  Datum& whole = *families_of(*datum_).lineage(*datum_).whole;
  whole.add_user();
  return Internals::handle(whole);
}

Box Data::box() const noexcept {
  if (datum_ && datum_->shape().is(Shape::Mark::part)) return families_of(*datum_).lineage(*datum_).box;
  return detail::range_box(0, size_bytes());
}

Data Flow::data() const noexcept {
  if (!fields_.datum) return {};
  fields_.datum->add_user();
  return Internals::handle(*fields_.datum);
}

Data Context::wrap(void* host, std::size_t size_bytes, std::string_view name) {
  return create(*core_, Home::host, host, {size_bytes, 1}, name);
}

Data Context::wrap(void* host, const Pitched& layout, std::string_view name) {
  return create(*core_, Home::host, host, layout, name);
}

Data Context::wrap(const void* host, std::size_t size_bytes, std::string_view name) {
  return create(*core_, Home::read_only_host, host, {size_bytes, 1}, name);
}

Data Context::wrap(const void* host, const Pitched& layout, std::string_view name) {
  return create(*core_, Home::read_only_host, host, layout, name);
}

Data Context::temporary(std::size_t size_bytes, std::string_view name) {
  return create(*core_, Home::none, nullptr, {size_bytes, 1}, name);
}

Data Context::wrap_device(Place device, void* memory, std::size_t size_bytes, std::string_view name) {
  detail::Device& home = *detail::find_device(*core_, device).value();
  Data data = create(*core_, Home::device, memory, {size_bytes, 1}, name, home.id());
  const detail::Manager::Visit visit(home);
  home.health().check();
  home.adopt_home(*Internals::datum(data));
  return data;
}

// An empty range has nothing to keep in its file.
Data Context::wrap_file(const std::string& path, std::uint64_t offset, std::size_t size_bytes,
                        FileAccess access, std::string_view name) {
  auto file = std::make_shared<detail::File>(path, access, core_->host_memory().disk_traffic());
  if (offset > file->size_bytes() || size_bytes > file->size_bytes() - offset) {
    throw bad_datum(name, fmt::format("is {} bytes from offset {} of {}, which has only {} bytes", size_bytes,
                                      offset, file->description(), file->size_bytes()));
  }
  const bool is_read_only = access == FileAccess::read_only;
  if (size_bytes == 0) {
    return create(*core_, is_read_only ? Home::read_only_host : Home::host, nullptr, {}, name);
  }
  Data data =
      create(*core_, is_read_only ? Home::read_only_file : Home::file, nullptr, {size_bytes, 1}, name);
  const detail::Manager::Visit visit(core_->host());
  core_->host().disk().adopt_home(*Internals::datum(data), file, offset);
  return data;
}

Data Context::part(const Data& whole, const Box& box, std::string_view name) {
  Datum& parent = *detail::find_datum(*core_, Internals::datum(whole)).value();
  const detail::Scope scope;
  return Internals::handle(core_->families().add_part(parent, box, name));
}

void Context::set_reduction(const Data& data, Reduction bodies) {
  core_->sums().set_reduction(*detail::find_datum(*core_, Internals::datum(data)).value(), std::move(bodies));
}

Status Context::discard(const Data& data) {
  Result<Datum*> datum = detail::find_datum(*core_, Internals::datum(data));
  if (!datum) return datum.status();
  const detail::Scope scope;
  detail::Verdict verdict = (*datum)->has_reduction() ? core_->sums().discard(**datum) : (*datum)->discard();
  if (verdict == detail::Verdict::in_family) {
    verdict = core_->families().erase(**datum, detail::Verdict::discarded);
  }
  if (verdict != detail::Verdict::go) return detail::refusal({}, **datum, verdict);
  if ((*datum)->shape().home() == Home::none) core_->note_dropped(**datum);
  return {};
}

Status Context::poison(const Data& data) {
  Result<Datum*> datum = detail::find_datum(*core_, Internals::datum(data));
  if (!datum) return datum.status();
  const detail::Scope scope;
  detail::Verdict verdict = (*datum)->poison();
  if (verdict == detail::Verdict::in_family) {
    verdict = core_->families().erase(**datum, detail::Verdict::poisoned);
  }
  return verdict == detail::Verdict::go ? Status() : detail::refusal({}, **datum, verdict);
}

Status Context::pin(const void* host, std::size_t size_bytes) {
  if (!host || size_bytes == 0 || size_bytes > Shape::largest_bytes) {
    return Error(Code::invalid_argument, "the region to pin is null, empty or larger than any memory");
  }
  return core_->host_memory().pin_region(host, size_bytes);
}

Status Context::unpin(const void* host) {
  const std::optional<std::size_t> size_bytes = core_->host_memory().region_bytes(host);
  if (!size_bytes) {
    return Error(Code::invalid_argument, "no region that pin() accepted starts at this address");
  }
  const detail::Region region{reinterpret_cast<std::uintptr_t>(host), {*size_bytes, 1, *size_bytes}};
  if (const std::optional<std::string> occupant = core_->registry().occupant(region)) {
    return Error(Code::busy, fmt::format("the region cannot be unpinned before {} is retired", *occupant));
  }
  core_->host_memory().unpin(host);
  return {};
}

}  // namespace sluice
