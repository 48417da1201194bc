/* Compares a declaration of ours with the vendor's. Nothing here runs: compiling is the test.
 *
 * Our headers go in the namespace ours, since some of their names are the vendors' too. */
#include <rafter/core.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#define _Alignas alignas

/* Whether the two are passed in the same way, and point to things of the same size. We write a
 * handle or a device address as void *, and an enum as int. */
template <typename Ours, typename Theirs>
constexpr bool alike()
{
    using Target = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>)
        return std::is_same_v<Ours, Theirs>;
    else if constexpr (!std::is_pointer_v<Ours>)
        return sizeof(Ours) == sizeof(Theirs) && !std::is_pointer_v<Theirs> &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
    else if constexpr (std::is_void_v<Target>)
        return sizeof(Ours) == sizeof(Theirs) && !std::is_floating_point_v<Theirs>;
    else
        return std::is_pointer_v<Theirs> &&
               alike<Target, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
}

template <typename Result, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool calls_alike(Result (*)(Ours...), TheirResult (*)(Theirs...))
{
    return alike<Result, TheirResult>() && (alike<Ours, Theirs>() && ...);
}

#define SAME_VALUE(our_name, their_name) static_assert(ours::our_name == int(their_name))

#define SAME_SIZE(our_type, their_type) static_assert(sizeof(ours::our_type) == sizeof(their_type))

#define SAME_PLACE(our_type, our_member, their_type, their_member)                                 \
    static_assert(offsetof(ours::our_type, our_member) == offsetof(their_type, their_member) &&    \
                  sizeof(ours::our_type::our_member) ==                                            \
                      sizeof(std::declval<their_type>().their_member))

#define SAME_CALL(our_pointer, their_type)                                                         \
    static_assert(calls_alike(decltype(ours::our_pointer)(), static_cast<their_type>(nullptr)))
