target_sources(heddle PRIVATE buffers.cpp expert_layout.cpp experts.cpp norm.cpp norm_plan.cpp)
