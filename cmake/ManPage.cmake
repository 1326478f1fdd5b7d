# cmake -DHELP2MAN=<path> -DPROGRAM=<path> -DPAGE=<path> -P ManPage.cmake
# The first sentence of the program's --help is the page's summary.
execute_process(COMMAND "${PROGRAM}" --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "^[^.]+" summary "${help}")
string(REGEX REPLACE "[ \n]+" " " summary "${summary}")
execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND "${HELP2MAN}" --no-info --source=sluice "--name=${summary}" "--include=${CMAKE_CURRENT_LIST_DIR}/man_page.in"
          "--output=${PAGE}" "${PROGRAM}")
