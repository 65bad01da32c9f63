// The code is run on a copy of the registers, down both sides of each branch, twice around any loop. Moves,
// loads and additions give their real results, which is enough to follow variables on the stack. Any other
// result is a hash of its inputs, so it is equal on two turns of a loop if they are.
#include "base/polling.h"

#include "base/host_memory.h"

enum { MOST_STEPS = 8192, MOST_VISITS = 3, MOST_PATHS = 128, MOST_STORES = 64 };

struct path {
    uintptr_t next;
    uint64_t registers[X86_REGISTERS];
    size_t frame;     // How many frames of the read's stack it has returned from.
    uintptr_t reader; // The read, or its copy in the loop if the compiler has peeled off the first turn.
    unsigned turns;   // How many times it has come there.
    uintptr_t last_address; // What it read there.
    size_t store_count;
    struct store {
        uintptr_t address;
        uint64_t value;
    } stores[MOST_STORES];
};

struct search {
    const struct interrupted_read *read;
    const struct stack *producer;
    size_t open, steps;
    struct path paths[MOST_PATHS];
    struct visits {
        uint64_t key;
        unsigned count;
    } visited[2 * MOST_STEPS];
};

// Unlike hash_word() alone, it does not give 0 for equal inputs.
static uint64_t mix(uint64_t a, uint64_t b) { return hash_word(hash_word(UINT64_MAX / 3, a), b); }

static uint64_t register_value(const struct path *path, unsigned number) {
    return number < X86_REGISTERS ? path->registers[number] : number == X86_RIP ? path->next : 0;
}

static uintptr_t address_of(const struct path *path, const struct x86_operand *operand) {
    return register_value(path, operand->base) + (register_value(path, operand->index) << operand->scale) +
           (uint64_t)(int64_t)operand->displacement;
}

// Only the stack is really read: other memory may be the GPU's, and a hash does as well.
static uint64_t load(const struct search *search, const struct path *path, uintptr_t address, size_t bytes) {
    enum { RED_ZONE = 128 };
    uint64_t value = 0;
    for (size_t i = 0; i < path->store_count; i++)
        if (path->stores[i].address == address) return path->stores[i].value;
    bool on_stack = address - (search->read->registers[X86_RSP] - RED_ZONE) < MIB;
    return on_stack && host_read(&value, address, bytes) ? value : hash_word(0, address);
}

static void store(struct path *path, uintptr_t address, uint64_t value) {
    size_t i = 0;
    while (i < path->store_count && path->stores[i].address != address) i++;
    if (i == MOST_STORES) i = address / sizeof value % MOST_STORES;
    path->stores[i] = (struct store){address, value};
    path->store_count = larger(path->store_count, i + 1);
}

static void push(struct path *path, uint64_t value) {
    store(path, path->registers[X86_RSP] -= sizeof value, value);
}

static uint64_t pop(const struct search *search, struct path *path) {
    path->registers[X86_RSP] += sizeof(uint64_t);
    return load(search, path, path->registers[X86_RSP] - sizeof(uint64_t), sizeof(uint64_t));
}

static uint64_t result_of(const struct search *search, const struct path *path,
                          const struct x86_instruction *step) {
    enum { ADD = 0, SUBTRACT = 5 };
    uintptr_t address = address_of(path, &step->rm);
    uint64_t rm = step->rm.is_memory ? load(search, path, address, step->rm.bytes) : address;
    uint64_t reg = path->registers[step->reg];
    uint64_t immediate = (uint64_t)step->immediate;
    switch (step->opcode) {
    case 0x01:
    case 0x03: return reg + rm;
    case 0x63:
    case 0x8a ... 0x8b:
    case 0x0fb6 ... 0x0fb7:
    case 0x0fbe ... 0x0fbf: return rm;
    case 0x88 ... 0x89: return reg;
    case 0x8d: return address;
    case 0xc6 ... 0xc7: return immediate;
    case 0x31: return !step->rm.is_memory && step->rm.base == step->reg ? 0 : mix(rm, reg);
    case 0x81:
    case 0x83:
        if (step->reg == ADD || step->reg == SUBTRACT)
            return rm + (step->reg == ADD ? immediate : -immediate);
        return mix(rm, immediate);
    case 0x69:
    case 0x6b:
    case 0x80:
    case 0xc0 ... 0xc1:
    case 0xd0 ... 0xd3:
    case 0xf6 ... 0xf7:
    case 0xff: return mix(rm, immediate);
    default: return mix(rm, reg);
    }
}

static void execute(const struct search *search, struct path *path, const struct x86_instruction *step) {
    enum { PUSH_OPERAND = 6 };
    uint64_t *registers = path->registers;
    switch (step->opcode) {
    case 0x05: registers[X86_RAX] += (uint64_t)step->immediate; return;
    case 0x50 ... 0x57:
    case 0x68:
    case 0x6a: push(path, registers[step->reg]); return;
    case 0x58 ... 0x5f: registers[step->reg] = pop(search, path); return;
    case 0xb0 ... 0xbf: registers[step->reg] = (uint64_t)step->immediate; return;
    case 0xc9: // leave
        registers[X86_RSP] = registers[X86_RBP];
        registers[X86_RBP] = pop(search, path);
        return;
    default: break;
    }
    if (step->opcode == 0xff && step->reg == PUSH_OPERAND) push(path, 0);
    if (!step->changes_reg && !step->changes_rm) return;
    uint64_t result = result_of(search, path, step);
    if (step->changes_rm && step->rm.is_memory) store(path, address_of(path, &step->rm), result);
    if (step->changes_rm && !step->rm.is_memory) registers[step->rm.base] = result;
    if (step->changes_reg) registers[step->reg] = result;
}

static bool returns_to(const struct stack *stack, uintptr_t address) {
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i] == address) return true;
    return false;
}

// Only a call that leads to the read is entered. False if the path ends.
static bool call(const struct search *search, struct path *path, const struct x86_instruction *step) {
    uint64_t *registers = path->registers;
    if (path->frame && search->read->stack->frames[path->frame] == path->next && step->distance) {
        push(path, path->next);
        path->next += (uintptr_t)(intptr_t)step->distance;
        path->frame--;
        return true;
    }
    registers[X86_RAX] = mix(mix(path->next, registers[X86_RDI]), registers[X86_RSI]);
    registers[X86_RDI] = registers[X86_RSI] = 0;
    return !returns_to(search->producer, path->next);
}

// A few visits, since an outer loop comes to the same code as the inner one, with other values.
static bool may_visit(struct search *search, const struct path *path) {
    uint64_t key = hash_word(hash_word(hash_word(path->reader, path->next), path->turns), path->frame);
    size_t slot = key % COUNT_OF(search->visited);
    while (search->visited[slot].count && search->visited[slot].key != key)
        slot = (slot + 1) % COUNT_OF(search->visited);
    search->visited[slot].key = key;
    return ++search->visited[slot].count <= MOST_VISITS;
}

// False if the path ends.
static bool advance(struct search *search, struct path *path, const struct x86_instruction *step) {
    const struct stack *stack = search->read->stack;
    uintptr_t target = path->next + (uintptr_t)(intptr_t)step->distance;
    switch (step->flow) {
    case X86_NEXT: execute(search, path, step); return true;
    case X86_CALL: return call(search, path, step);
    case X86_JUMP: path->next = target; return true;
    case X86_BRANCH:
        if (search->open == MOST_PATHS) return true;
        search->paths[search->open] = *path;
        // A loop goes backwards, and its shortest way round is the one to try first.
        *(step->distance < 0 ? &path->next : &search->paths[search->open].next) = target;
        search->open++;
        return true;
    case X86_RETURN:
        if (++path->frame == stack->depth) return false;
        path->registers[X86_RSP] += sizeof(uint64_t);
        path->next = stack->frames[path->frame];
        return true;
    }
    return false;
}

static bool rereads(struct search *search, struct path *path) {
    enum { LEA = 0x8d };
    struct x86_instruction step;
    while (search->steps++ < MOST_STEPS && may_visit(search, path) && x86_decode_at(path->next, &step)) {
        uintptr_t here = path->next;
        path->next += step.length;
        uintptr_t address = step.rm.is_memory && step.opcode != LEA ? address_of(path, &step.rm) : 0;
        bool is_same_word = address == search->read->address;
        if (here == path->reader) {
            if (path->turns && (is_same_word || address == path->last_address)) return true;
            if (++path->turns > 2) return false;
            path->last_address = address;
        } else if (is_same_word) {
            path->reader = here;
            path->turns = 1;
            path->last_address = address;
        }
        if (!advance(search, path, &step)) return false;
    }
    return false;
}

bool read_is_polling(const struct interrupted_read *read, const struct stack *producer) {
    struct search search = {read, producer, .open = 1,
                            .paths = {{read->instruction, .reader = read->instruction}}};
    memcpy(search.paths->registers, read->registers, sizeof read->registers);
    while (search.open) {
        struct path path = search.paths[--search.open];
        if (rereads(&search, &path)) return true;
    }
    return false;
}
