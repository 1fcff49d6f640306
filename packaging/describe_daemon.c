#include "config.h"
#include "packaging/description.h"

int main(void)
{
    cJSON *list = cJSON_CreateArray();
    for (const struct config_key *key = config_keys; key->name; key++) {
        cJSON *flag = describe_flag(list, key->name, key->value, key->preset, key->help);
        cJSON_AddBoolToObject(flag, "in_file", !key->flag_only);
        cJSON_AddBoolToObject(flag, "reloads", key->reloads);
    }
    return description_print(list);
}
