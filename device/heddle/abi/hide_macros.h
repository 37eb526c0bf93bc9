// Sets a program's everyday macros aside, where our headers or CUDA's use the same names. restore_macros.h
// brings them back. The two may nest, so neither has a guard. Valid C.

#ifndef __CUDACC_RTC__  // which cannot restore a macro
// clang-format off
#define HEDDLE_EVERYDAY_NAMES(X) \
  X(And) X(Bits) X(Block) X(Buffer) X(Bytes) X(C) X(Call) X(Compare) X(Complex) X(Copy) X(Count) \
  X(Element) X(End) X(File) X(Function) X(G) X(Grid) X(Group) X(Kind) X(L) X(Limit) X(Line) X(Mask) X(Max) \
  X(Message) X(Min) X(N) X(Number) X(Op) X(Or) X(Order) X(P) X(Pair) X(Part) X(Range) X(Result) X(Row) \
  X(Scalar) X(Set) X(Side) X(Single) X(Size) X(Source) X(Stage) X(Start) X(State) X(Step) X(Sum) X(T) \
  X(Target) X(Team) X(Thread) X(Tile) X(Total) X(Type) X(U) X(Unit) X(Value) X(Warp) X(Word) X(Xor) \
  X(block) X(blocks) X(bytes) X(columns) X(count) X(grid) X(height) X(index) X(rank) X(root) X(rows) \
  X(step) X(threads) X(total) X(width)
// clang-format on
#define HEDDLE_PRAGMA(text) _Pragma(#text)
#define HEDDLE_SAVE_MACRO(name) HEDDLE_PRAGMA(push_macro(#name))
#define HEDDLE_RESTORE_MACRO(name) HEDDLE_PRAGMA(pop_macro(#name))

HEDDLE_EVERYDAY_NAMES(HEDDLE_SAVE_MACRO)
#undef And
#undef Bits
#undef Block
#undef Buffer
#undef Bytes
#undef C
#undef Call
#undef Compare
#undef Complex
#undef Copy
#undef Count
#undef Element
#undef End
#undef File
#undef Function
#undef G
#undef Grid
#undef Group
#undef Kind
#undef L
#undef Limit
#undef Line
#undef Mask
#undef Max
#undef Message
#undef Min
#undef N
#undef Number
#undef Op
#undef Or
#undef Order
#undef P
#undef Pair
#undef Part
#undef Range
#undef Result
#undef Row
#undef Scalar
#undef Set
#undef Side
#undef Single
#undef Size
#undef Source
#undef Stage
#undef Start
#undef State
#undef Step
#undef Sum
#undef T
#undef Target
#undef Team
#undef Thread
#undef Tile
#undef Total
#undef Type
#undef U
#undef Unit
#undef Value
#undef Warp
#undef Word
#undef Xor
#undef block
#undef blocks
#undef bytes
#undef columns
#undef count
#undef grid
#undef height
#undef index
#undef rank
#undef root
#undef rows
#undef step
#undef threads
#undef total
#undef width
#endif
