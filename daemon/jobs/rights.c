#include "jobs/rights.h"

#include <acl/libacl.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>

void identity_find(struct identity *identity, uid_t uid)
{
    struct passwd entry, *user = NULL;
    char strings[16384];
    identity->uid = uid;
    identity->group_count = 0;
    if (getpwuid_r(uid, &entry, strings, sizeof strings, &user) != 0 || !user)
        return;
    int count = RIGHTS_MAX_GROUPS;
    getgrouplist(user->pw_name, user->pw_gid, identity->groups, &count);
    identity->group_count = MIN(count, RIGHTS_MAX_GROUPS);
}

static bool is_in_group(const struct identity *identity, gid_t group)
{
    for (int i = 0; i < identity->group_count; i++)
        if (identity->groups[i] == group)
            return true;
    return false;
}

/* What the entries of one class say; they match, or the next class decides. */
struct verdict {
    bool matches, allows;
};

enum { AS_OWNER, AS_NAMED_USER, AS_GROUP, AS_OTHER, AS_MASK, CLASS_COUNT };

static bool weigh_entry(const struct identity *identity, const struct stat *info, acl_entry_t entry,
                        acl_perm_t wanted, struct verdict verdicts[CLASS_COUNT])
{
    acl_tag_t tag;
    acl_permset_t permissions;
    if (acl_get_tag_type(entry, &tag) != 0 || acl_get_permset(entry, &permissions) != 0)
        return false;
    id_t id = tag == ACL_USER_OBJ ? info->st_uid : info->st_gid;
    if (tag == ACL_USER || tag == ACL_GROUP) {
        id_t *named = acl_get_qualifier(entry);
        if (!named)
            return false;
        id = *named;
        acl_free(named);
    }
    int class = tag == ACL_USER_OBJ ? AS_OWNER
                : tag == ACL_USER   ? AS_NAMED_USER
                : tag == ACL_OTHER  ? AS_OTHER
                : tag == ACL_MASK   ? AS_MASK
                                    : AS_GROUP;
    if (class >= AS_OTHER ||
        (class == AS_GROUP ? is_in_group(identity, id) : id == identity->uid)) {
        verdicts[class].matches = true;
        verdicts[class].allows |= acl_get_perm(permissions, wanted) == 1;
    }
    return true;
}

/* The access check of acl(5). A file with no ACL has the three entries of its mode. */
bool identity_has_right(const struct identity *identity, const char *path, const struct stat *info,
                        enum right right)
{
    if (identity->uid == 0)
        return true;
    acl_t acl = acl_get_file(path, ACL_TYPE_ACCESS);
    if (!acl && errno == ENOTSUP)
        acl = acl_from_mode(info->st_mode);
    if (!acl)
        return false;
    struct verdict verdicts[CLASS_COUNT] = {{0}};
    acl_perm_t wanted = right == RIGHT_READ ? ACL_READ : ACL_EXECUTE;
    acl_entry_t entry;
    bool ok = true;
    for (int at = ACL_FIRST_ENTRY; ok && acl_get_entry(acl, at, &entry) == 1; at = ACL_NEXT_ENTRY)
        ok = weigh_entry(identity, info, entry, wanted, verdicts);
    acl_free(acl);
    int class = AS_OWNER;
    while (class < AS_OTHER && !verdicts[class].matches)
        class += 1;
    bool masked = (class == AS_NAMED_USER || class == AS_GROUP) && verdicts[AS_MASK].matches &&
                  !verdicts[AS_MASK].allows;
    return ok && verdicts[class].allows && !masked;
}
