@echo off
rem Sets up whatever is missing, and then runs `barrierlab` with the same arguments.
setlocal
set "BARRIERLAB_PYTHON=py -3"
py -3 --version >nul 2>nul
if errorlevel 1 set "BARRIERLAB_PYTHON=python"
%BARRIERLAB_PYTHON% "%~dp0prepare.py" lab %1
if errorlevel 9009 echo barrierlab needs Python 3.11 or later. 1>&2
if errorlevel 1 exit /b 3
"%~dp0..\.venv\Scripts\barrierlab.exe" %*
exit /b %errorlevel%
