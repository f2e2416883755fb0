#include "decoder/identities.h"

uint64_t identities_fresh(Identities *identities, uint32_t series) {
    while (ITEM_COUNT(uint64_t, identities->last_ids) <= series)
        if (!PUSH(uint64_t, identities->last_ids, 0)) return 0;
    return ++ITEMS(uint64_t, identities->last_ids)[series];
}

Identity *identities_use(Identities *identities, uint32_t series, const uint8_t *content,
                         size_t size) {
    uint32_t number = intern(&identities->contents, content, size);
    if (number == ITEM_COUNT(Identity, identities->identities)) {
        uint64_t id = identities_fresh(identities, series);
        if (!id || !PUSH(Identity, identities->identities, .id = id)) return NULL;
    }
    if (number >= ITEM_COUNT(Identity, identities->identities)) return NULL;
    Identity *identity = &ITEMS(Identity, identities->identities)[number];
    identity->uses = identity->chunk == identities->chunk ? identity->uses + 1 : 1;
    identity->chunk = identities->chunk;
    return identity;
}

static void identities_dealloc(PyObject *self) {
    Identities *identities = (Identities *)self;
    interner_free(&identities->contents);
    buffer_free(&identities->identities);
    buffer_free(&identities->last_ids);
    free_instance(self);
}

static PyType_Slot identities_slots[] = {
    {Py_tp_new, PyType_GenericNew}, {Py_tp_dealloc, identities_dealloc}, {0}};
PyType_Spec identities_spec = {"jfrtool.formats._decoder.Identities", sizeof(Identities), 0, 0,
                               identities_slots};
