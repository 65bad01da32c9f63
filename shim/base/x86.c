#include "base/x86.h"

#include "base/host_memory.h"

// What an opcode does with its operands.
enum {
    HAS_MODRM = 1 << 0,
    READS_REG = 1 << 1,
    WRITES_REG = 1 << 2,
    READS_RM = 1 << 3,
    WRITES_RM = 1 << 4,
    READS_RAX = 1 << 5,
    WRITES_RAX = 1 << 6,
    IMMEDIATE_BYTE = 1 << 7,
    IMMEDIATE_WORD = 1 << 8,
    IMMEDIATE_FULL = 1 << 9, // As wide as the operand, even 8 bytes.
    PLAIN = 1 << 10,
    UPDATES_REG = 1 << 11, // These two go with a read of the same operand.
    UPDATES_RM = 1 << 12,
    BYTE_OPERAND = 1 << 13,
    WORD_OPERAND = 1 << 14,
    VECTOR_OPERAND = 1 << 15,
    UNKNOWN = 0,

    STORE = HAS_MODRM | READS_REG | WRITES_RM,
    LOAD = HAS_MODRM | WRITES_REG | READS_RM,
    COMBINE = HAS_MODRM | READS_REG | READS_RM,
    UNARY = HAS_MODRM | READS_RM,
    UPDATE = UNARY | UPDATES_RM,
    SSE = HAS_MODRM | VECTOR_OPERAND, // These leave the integer registers alone.
};

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

struct decoder {
    const uint8_t *next;
    unsigned rex;
    bool narrow; // 16-bit operands.
    bool scalar_float;
    struct x86_instruction *instruction;
};

static unsigned register_named(const struct decoder *decoder, unsigned bits, unsigned rex_bit) {
    return (bits & 7) | (decoder->rex & rex_bit ? 8 : 0);
}

static int64_t take_signed(struct decoder *decoder, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, decoder->next, bytes);
    decoder->next += bytes;
    uint64_t sign = bytes ? (uint64_t)1 << (8 * bytes - 1) : 0;
    return (int64_t)((value ^ sign) - sign);
}

static unsigned jumps(struct decoder *decoder, enum x86_flow flow, size_t distance_bytes) {
    struct x86_instruction *instruction = decoder->instruction;
    instruction->flow = flow;
    instruction->depends_on_place = true;
    instruction->distance = (int32_t)take_signed(decoder, distance_bytes);
    return PLAIN;
}

static unsigned two_byte_opcode(struct decoder *decoder, unsigned opcode) {
    decoder->instruction->opcode = 0x0f00 | opcode;
    switch (opcode) {
    case 0x10 ... 0x17:
    case 0x28 ... 0x29:
    case 0x51 ... 0x6d:
    case 0x6f:
    case 0x74 ... 0x76:
    case 0x7f:
    case 0xd1 ... 0xd6:
    case 0xd8 ... 0xf6:
    case 0xf8 ... 0xfe: return SSE;
    case 0x70 ... 0x73:
    case 0xc2:
    case 0xc6: return SSE | IMMEDIATE_BYTE;
    case 0x2e ... 0x2f: decoder->scalar_float = !decoder->narrow; return SSE; // comiss, comisd
    case 0x18: // prefetch, endbr64, nop, fences
    case 0x1e ... 0x1f:
    case 0xae: return HAS_MODRM;
    case 0x31: return WRITES_RAX; // rdtsc
    case 0x2a:
    case 0x6e: return UNARY;
    case 0x7e: return decoder->scalar_float ? SSE : HAS_MODRM | WRITES_RM;
    case 0x2c ... 0x2d: return SSE | WRITES_REG;
    case 0x40 ... 0x4f: // cmov, imul
    case 0xaf: return COMBINE | UPDATES_REG;
    case 0x80 ... 0x8f: return jumps(decoder, X86_BRANCH, 4);
    case 0x90 ... 0x9f: return HAS_MODRM | WRITES_RM | BYTE_OPERAND; // setcc
    case 0xb6:
    case 0xbe: return LOAD | BYTE_OPERAND;
    case 0xb7:
    case 0xbf: return LOAD | WORD_OPERAND;
    case 0xb0 ... 0xb1: return COMBINE | UPDATES_RM | READS_RAX;   // cmpxchg
    case 0xc0 ... 0xc1: return COMBINE | UPDATES_RM | UPDATES_REG; // xadd
    default: return UNKNOWN;
    }
}

static unsigned byte_if_even(unsigned opcode) { return opcode & 1 ? 0 : BYTE_OPERAND; }

// Some opcodes stand for a group of operations, and their next byte picks one.
static unsigned group_operation(const struct decoder *decoder) { return (*decoder->next >> 3) & 7; }

static unsigned arithmetic_opcode(const struct decoder *decoder, unsigned opcode) {
    bool exclusive_or_subtract = (opcode & 0xf8) == 0x30 || (opcode & 0xf8) == 0x28;
    bool eax_with_itself = *decoder->next == 0xc0 && !(decoder->rex & (REX_R | REX_B));
    bool compares = (opcode & 0xf8) == 0x38;
    unsigned updates = compares ? 0 : opcode & 2 ? UPDATES_REG : UPDATES_RM;
    switch (opcode & 7) {
    case 0 ... 3:
        return (exclusive_or_subtract && eax_with_itself ? HAS_MODRM | WRITES_RAX : COMBINE) | updates |
               byte_if_even(opcode);
    case 4: return READS_RAX | IMMEDIATE_BYTE;
    case 5: return READS_RAX | IMMEDIATE_WORD;
    default: return UNKNOWN;
    }
}

static unsigned group_three_opcode(const struct decoder *decoder, unsigned opcode) {
    unsigned operation = group_operation(decoder);
    if (operation < 2) return UNARY | (opcode & 1 ? IMMEDIATE_WORD : IMMEDIATE_BYTE); // test
    return operation < 4 ? UPDATE : UNARY | READS_RAX; // not, neg; multiply, divide
}

static unsigned group_five_opcode(struct decoder *decoder) {
    unsigned operation = group_operation(decoder);
    if (operation == 2) return jumps(decoder, X86_CALL, 0) | UNARY;
    return operation < 2 ? UPDATE : operation == 6 ? UNARY : UNKNOWN; // inc, dec; push
}

static unsigned one_byte_opcode(struct decoder *decoder, unsigned opcode) {
    bool names_rax = (opcode & 7) == 0 && !(decoder->rex & REX_B);
    unsigned unless_compare = group_operation(decoder) == 7 ? UNARY : UPDATE;
    decoder->instruction->opcode = opcode;
    decoder->instruction->reg = register_named(decoder, opcode, REX_B);
    switch (opcode) {
    case 0x0f: return two_byte_opcode(decoder, *decoder->next++);
    case 0x00 ... 0x0e:
    case 0x10 ... 0x3f: return arithmetic_opcode(decoder, opcode);
    case 0x50 ... 0x57: return names_rax ? READS_RAX : PLAIN;  // push
    case 0x58 ... 0x5f: return names_rax ? WRITES_RAX : PLAIN; // pop
    case 0x68: return IMMEDIATE_WORD;
    case 0x6a: return IMMEDIATE_BYTE;
    case 0x69: return LOAD | IMMEDIATE_WORD;
    case 0x6b: return LOAD | IMMEDIATE_BYTE;
    case 0x70 ... 0x7f: return jumps(decoder, X86_BRANCH, 1);
    case 0x80:
    case 0x83: return unless_compare | IMMEDIATE_BYTE | byte_if_even(opcode);
    case 0x81: return unless_compare | IMMEDIATE_WORD;
    case 0xc0 ... 0xc1: return UPDATE | IMMEDIATE_BYTE | byte_if_even(opcode);
    case 0x84 ... 0x85: return COMBINE | byte_if_even(opcode);                            // test
    case 0x86 ... 0x87: return COMBINE | UPDATES_REG | UPDATES_RM | byte_if_even(opcode); // xchg
    case 0x88 ... 0x89: return STORE | byte_if_even(opcode);
    case 0x63:
    case 0x8a ... 0x8b:
    case 0x8d: return LOAD | byte_if_even(opcode);
    case 0xa8: return READS_RAX | IMMEDIATE_BYTE; // test
    case 0xa9: return READS_RAX | IMMEDIATE_WORD;
    case 0x90: return decoder->rex & REX_B ? UNKNOWN : PLAIN;
    case 0x98 ... 0x99: return READS_RAX;
    case 0xb0 ... 0xb7: return (names_rax ? WRITES_RAX : 0) | IMMEDIATE_BYTE;
    case 0xb8 ... 0xbf: return (names_rax ? WRITES_RAX : 0) | IMMEDIATE_FULL;
    case 0xc3: return jumps(decoder, X86_RETURN, 0);
    case 0xc6: return HAS_MODRM | WRITES_RM | IMMEDIATE_BYTE | BYTE_OPERAND;
    case 0xc7: return HAS_MODRM | WRITES_RM | IMMEDIATE_WORD;
    case 0xc9: return PLAIN; // leave
    case 0xd0 ... 0xd3: return UPDATE | byte_if_even(opcode);
    case 0xe8: return jumps(decoder, X86_CALL, 4);
    case 0xe9: return jumps(decoder, X86_JUMP, 4);
    case 0xeb: return jumps(decoder, X86_JUMP, 1);
    case 0xf6 ... 0xf7: return group_three_opcode(decoder, opcode) | byte_if_even(opcode);
    case 0xff: return group_five_opcode(decoder);
    default: return UNKNOWN;
    }
}

static void memory_operand(struct decoder *decoder, unsigned mode) {
    struct x86_operand *rm = &decoder->instruction->rm;
    bool has_index = (rm->base & 7) == X86_RSP;
    if (has_index) {
        unsigned scaled = *decoder->next++;
        unsigned index = register_named(decoder, scaled >> 3, REX_X);
        rm->index = index == X86_RSP ? X86_NO_REGISTER : index;
        rm->scale = scaled >> 6;
        rm->base = register_named(decoder, scaled, REX_B);
    }
    bool absolute = mode == 0 && (rm->base & 7) == X86_RBP;
    if (absolute) rm->base = has_index ? X86_NO_REGISTER : X86_RIP;
    if (rm->base == X86_RIP) decoder->instruction->depends_on_place = true;
    rm->displacement = (int32_t)take_signed(decoder, absolute || mode == 2 ? 4 : mode);
}

// Steps over the ModRM operands. Returns what they do to rax.
static unsigned modrm_operands(struct decoder *decoder, unsigned traits) {
    struct x86_instruction *instruction = decoder->instruction;
    struct x86_operand *rm = &instruction->rm;
    unsigned modrm = *decoder->next++;
    unsigned effects = 0;
    instruction->reg = register_named(decoder, modrm >> 3, REX_R);
    *rm = (struct x86_operand){modrm >> 6 != 3, register_named(decoder, modrm, REX_B), X86_NO_REGISTER};
    if (rm->is_memory) memory_operand(decoder, modrm >> 6);
    if (rm->is_memory && (rm->base == X86_RAX || rm->index == X86_RAX)) effects = READS_RAX;
    if (instruction->reg == X86_RAX)
        effects |= (traits & READS_REG ? READS_RAX : 0) | (traits & WRITES_REG ? WRITES_RAX : 0);
    if (!rm->is_memory && rm->base == X86_RAX)
        effects |= (traits & READS_RM ? READS_RAX : 0) | (traits & WRITES_RM ? WRITES_RAX : 0);
    return effects;
}

static size_t immediate_length(const struct decoder *decoder, unsigned traits) {
    if ((traits & IMMEDIATE_FULL) && (decoder->rex & REX_W)) return 8;
    if (traits & (IMMEDIATE_WORD | IMMEDIATE_FULL)) return decoder->narrow && !(decoder->rex & REX_W) ? 2 : 4;
    return traits & IMMEDIATE_BYTE ? 1 : 0;
}

static size_t operand_bytes(const struct decoder *decoder, unsigned traits) {
    enum { MOVSXD = 0x63, MOVD = 0x0f6e, MOVQ = 0x0f7e, MOVDQU = 0x0f6f };
    unsigned opcode = decoder->instruction->opcode;
    if (traits & VECTOR_OPERAND) return decoder->scalar_float && opcode != MOVQ && opcode != MOVDQU ? 4 : 8;
    if (traits & BYTE_OPERAND) return 1;
    if (traits & WORD_OPERAND) return 2;
    if (decoder->rex & REX_W) return opcode == MOVSXD ? 4 : 8;
    return decoder->narrow && opcode != MOVD ? 2 : 4;
}

bool x86_decode(const uint8_t *code, struct x86_instruction *instruction) {
    static const uint8_t prefixes[] = {0x66, 0xf2, 0xf3, 0x2e, 0x64, 0xf0};
    *instruction = (struct x86_instruction){0};
    struct decoder decoder = {.next = code, .instruction = instruction};
    for (; decoder.next < code + 3 && memchr(prefixes, *decoder.next, sizeof prefixes); decoder.next++) {
        decoder.narrow |= *decoder.next == 0x66;
        decoder.scalar_float |= *decoder.next == 0xf3;
    }
    if ((*decoder.next & 0xf0) == 0x40) decoder.rex = *decoder.next++;

    bool padding = decoder.next[0] == 0x0f && decoder.next[1] == 0x1f; // Names rax, but reads nothing.
    unsigned traits = one_byte_opcode(&decoder, *decoder.next++);
    if (traits == UNKNOWN) return false;
    if (traits & HAS_MODRM) traits |= modrm_operands(&decoder, traits);
    instruction->immediate = take_signed(&decoder, immediate_length(&decoder, traits));
    instruction->length = (size_t)(decoder.next - code);
    instruction->rm.bytes = operand_bytes(&decoder, traits);
    instruction->changes_reg = traits & (WRITES_REG | UPDATES_REG);
    instruction->changes_rm = traits & (WRITES_RM | UPDATES_RM);
    instruction->reads_result = !padding && (traits & READS_RAX);
    instruction->overwrites_result = (traits & WRITES_RAX) || instruction->flow == X86_CALL;
    return true;
}

bool x86_decode_at(uintptr_t address, struct x86_instruction *instruction) {
    uint8_t code[X86_LONGEST_INSTRUCTION];
    return host_read(code, address, sizeof code) && x86_decode(code, instruction);
}

size_t x86_movable_prologue(const uint8_t *function) {
    size_t length = 0;
    while (length < X86_JUMP_LENGTH) {
        struct x86_instruction instruction;
        if (!x86_decode(function + length, &instruction) || instruction.depends_on_place) return 0;
        length += instruction.length;
    }
    return length;
}

struct path {
    uintptr_t address;
    size_t frame;
};

enum result_use x86_result_use(const uintptr_t *frames, size_t depth) {
    if (depth == 0) return RESULT_UNKNOWN;
    struct path paths[16] = {{frames[0], 0}};
    size_t open = 1;
    bool lost_a_path = false;
    for (int budget = 256; open > 0 && budget > 0; budget--) {
        struct path path = paths[--open];
        struct x86_instruction step;
        if (!x86_decode_at(path.address, &step)) {
            lost_a_path = true;
            continue;
        }
        if (step.reads_result) return RESULT_READ;
        if (step.overwrites_result) continue;
        if (open + 2 > COUNT_OF(paths) || (step.flow == X86_RETURN && path.frame + 1 == depth)) {
            lost_a_path = true;
            continue;
        }
        uintptr_t next = path.address + step.length;
        if (step.flow == X86_RETURN) paths[open++] = (struct path){frames[path.frame + 1], path.frame + 1};
        if (step.flow == X86_JUMP || step.flow == X86_BRANCH)
            paths[open++] = (struct path){next + (uintptr_t)(intptr_t)step.distance, path.frame};
        if (step.flow == X86_NEXT || step.flow == X86_BRANCH) paths[open++] = (struct path){next, path.frame};
    }
    return lost_a_path || open > 0 ? RESULT_UNKNOWN : RESULT_IGNORED;
}
